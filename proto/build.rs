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
