//! Compiles the protos with protox, so that no protoc is needed. REST, MCP and the command line
//! show and read the same messages as JSON, so each also gets serde's traits and an OpenAPI schema.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prost::Message;

/// Beside the requests, the messages that a caller writes, and may leave fields out of.
const WRITTEN: &[&str] = &["Identity", "Key", "ActivityFilter"];

/// Messages that REST reads from a query string.
const QUERIES: &[&str] = &[
    "ActivityFilter",
    "DiffRequest",
    "DiffToolsRequest",
    "ListApprovalsRequest",
    "ListRunsRequest",
    "ListToolsRequest",
    "SearchRequest",
    "TraceRequest",
    "UndoRequest",
];

/// Fields that are left out of JSON while they are empty, to spare a model's context.
const SPARSE: &[(&str, &str, &[&str])] = &[
    (
        "MemoryItem",
        "Option::is_none",
        &["project", "user", "source_id", "corrects", "superseded_by", "score", "choices"],
    ),
    ("MemoryItem", "Vec::is_empty", &["contradicts", "supersedes"]),
    ("MemoryDecision", "Vec::is_empty", &["also_changed"]),
    (
        "ActivityRow",
        "Option::is_none",
        &[
            "source",
            "client",
            "subagent",
            "subagent_id",
            "summary",
            "folder",
            "turn",
            "policy",
            "project_id",
            "organization_id",
            "user",
            "denied_by",
        ],
    ),
    ("ActivityRow", "Vec::is_empty", &["paths", "rules"]),
    ("ActivityRow", "std::ops::Not::not", &["is_command"]),
    ("MemoryDecision", "Option::is_none", &["memory", "confirmation_id", "proposal_id"]),
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed=deedlog");
    let mut protos = fs::read_dir("deedlog/v1")?
        .map(|file| Ok(file?.path()))
        .collect::<std::io::Result<Vec<_>>>()?;
    protos.sort();
    let descriptors = protox::compile(protos, ["."])?;
    fs::write(
        PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"),
        descriptors.encode_to_vec(),
    )?;
    let services = descriptors.file.iter().flat_map(|file| &file.service);
    let services: Vec<&str> = services.map(|service| service.name()).collect();
    println!("cargo:rustc-env=DEEDLOG_SERVICES={}", services.join(","));

    let mut builder = tonic_prost_build::configure()
        .bytes(".")
        .build_transport(false)
        .codec_path("crate::codec::Bounded")
        .type_attribute(".", "#[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]")
        .field_attribute(".deedlog.v1.ActivityFilter.run_id", r#"#[serde(alias = "run")]"#);
    for (message, is_empty, fields) in SPARSE {
        for field in *fields {
            builder = builder.field_attribute(
                format!(".deedlog.v1.{message}.{field}"),
                format!(r#"#[serde(skip_serializing_if = "{is_empty}")]"#),
            );
        }
    }
    for message in descriptors.file.iter().flat_map(|file| &file.message_type) {
        let path = format!(".deedlog.v1.{}", message.name());
        if message.name().ends_with("Request") || WRITTEN.contains(&message.name()) {
            builder = builder.message_attribute(&path, "#[serde(default)]");
        }
        if QUERIES.contains(&message.name()) {
            let parameters = "#[derive(utoipa::IntoParams)] #[into_params(parameter_in = Query)]";
            builder = builder.message_attribute(&path, parameters);
        }
        for field in &message.field {
            let json = field.name().strip_suffix("_json").filter(|_| field.proto3_optional());
            let attribute = match json {
                // It holds JSON text, and is shown as that JSON, without the suffix.
                Some(name) => format!(
                    r#"#[serde(rename = "{name}", serialize_with = "crate::as_json", skip_serializing_if = "Option::is_none")] #[schema(value_type = Value)]"#
                ),
                // Each API has its own spelling of bytes.
                None if field.r#type().as_str_name() == "TYPE_BYTES" => "#[serde(skip)]".into(),
                None => continue,
            };
            let oneof = field.oneof_index.filter(|_| !field.proto3_optional());
            let oneof = oneof.map(|index| message.oneof_decl[index as usize].name());
            let parts = [Some(path.as_str()), oneof, Some(field.name())];
            let parts: Vec<&str> = parts.into_iter().flatten().collect();
            builder = builder.field_attribute(parts.join("."), attribute);
        }
    }
    Ok(builder.compile_fds(descriptors)?)
}
