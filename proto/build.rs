//! Compiles the protos with protox, so that no protoc is needed.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prost::Message;

/// Messages that REST, MCP and the command line also show, as JSON.
const SHOWN: &[&str] = &[
    "ActivityRow",
    "Intent",
    "ListActivityResponse",
    "SummarizeActivityResponse",
    "Count",
    "Key",
    "StatusResponse",
    "ViewStatus",
    "RelayStatus",
    "WitnessStatus",
    "EraseResponse",
    "Hold",
    "ListHoldsResponse",
    "Identity",
    "MemoryItem",
    "MemoryDecision",
    "IngestResponse",
    "ContextPackResponse",
    "Provenance",
    "ListMemoriesResponse",
    "AuditMemoryResponse",
    "Revision",
    "MemoryEvent",
];

/// Messages that are also read from a tool's arguments.
const READ: &[&str] = &[
    "Identity",
    "CommitMemoryRequest",
    "ConfirmMemoryRequest",
    "CorrectMemoryRequest",
    "UndoMemoryRequest",
    "ForgetMemoryRequest",
    "IngestRequest",
    "ContextPackRequest",
    "ListMemoriesRequest",
    "AuditMemoryRequest",
];

/// Fields that are left out of JSON while they are empty, to spare a model's context.
const SPARSE: &[(&str, &str, &[&str])] = &[
    (
        "MemoryItem",
        "Option::is_none",
        &["project", "user", "source_id", "corrects", "superseded_by", "score"],
    ),
    ("MemoryItem", "Vec::is_empty", &["contradicts", "supersedes"]),
    ("MemoryDecision", "Option::is_none", &["memory", "confirmation_id", "proposal_id"]),
];

/// Fields that hold JSON text, and are shown as that JSON, without the suffix.
const JSON_FIELDS: &[&str] = &["ActivityRow.arguments_json", "ActivityRow.response_json"];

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

    let mut builder = tonic_prost_build::configure().bytes(".").build_transport(false);
    for message in SHOWN {
        builder = builder
            .message_attribute(format!(".deedlog.v1.{message}"), "#[derive(serde::Serialize)]");
    }
    for message in READ {
        builder = builder.message_attribute(
            format!(".deedlog.v1.{message}"),
            "#[derive(serde::Deserialize)] #[serde(default)]",
        );
    }
    for (message, is_empty, fields) in SPARSE {
        for field in *fields {
            builder = builder.field_attribute(
                format!(".deedlog.v1.{message}.{field}"),
                format!(r#"#[serde(skip_serializing_if = "{is_empty}")]"#),
            );
        }
    }
    for field in JSON_FIELDS {
        let name = field
            .rsplit('.')
            .next()
            .and_then(|name| name.strip_suffix("_json"))
            .ok_or("not a JSON field")?;
        let shown = format!(
            r#"#[serde(rename = "{name}", serialize_with = "crate::as_json", skip_serializing_if = "Option::is_none")]"#
        );
        builder = builder.field_attribute(format!(".deedlog.v1.{field}"), shown);
    }
    Ok(builder.compile_fds(descriptors)?)
}
