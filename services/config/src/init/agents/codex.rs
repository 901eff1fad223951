//! Codex's `config.toml`: its servers, and which hooks its user trusts.

use std::path::Path;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use toml_edit::{Array, DocumentMut, Item, Table, value};

use crate::ConfigError;
use crate::source::Source;

pub(super) const SERVERS: &str = "mcp_servers";
/// What Codex takes where a hook sets none.
const USUAL_TIMEOUT_SECONDS: u64 = 600;

pub(super) fn add_server(
    file: &Source,
    name: &str,
    command: &str,
    args: &[String],
) -> Result<String, ConfigError> {
    edit(file, |document| {
        let mut unnamed = Table::new();
        unnamed.set_implicit(true);
        let servers =
            document.entry(SERVERS).or_insert(Item::Table(unnamed)).as_table_like_mut()?;
        let entry = Table::from_iter([
            ("command", value(command)),
            ("args", value(Array::from_iter(args))),
        ]);
        servers.insert(name, Item::Table(entry));
        Some(())
    })
}

pub(super) fn remove_server(file: &Source, name: &str) -> Result<String, ConfigError> {
    edit(file, |document| {
        document
            .get_mut(SERVERS)
            .and_then(Item::as_table_like_mut)
            .map(|servers| servers.remove(name));
        Some(())
    })
}

fn edit(
    file: &Source,
    change: impl FnOnce(&mut DocumentMut) -> Option<()>,
) -> Result<String, ConfigError> {
    let refusal = || ConfigError {
        path: file.path.clone(),
        line: None,
        problem: format!("{SERVERS} cannot be edited"),
    };
    let mut document: DocumentMut = file.text.parse().map_err(|_| refusal())?;
    change(&mut document).ok_or_else(refusal)?;
    let text = document.to_string();
    Ok(if file.text.contains("\r\n") {
        text.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        text
    })
}

/// Whether Codex runs the hook before a tool that is at this place, of a group and a handler, in `hooks_file`.
pub(super) fn trusts(
    config: &Source,
    hooks_file: &Path,
    (group, index): (usize, usize),
    handler: &Value,
) -> bool {
    let mut known_as = json!({ "async": false, "timeout": USUAL_TIMEOUT_SECONDS });
    for (key, value) in handler.as_object().into_iter().flatten() {
        known_as[key] = value.clone();
    }
    let mut identity = json!({ "event_name": "pre_tool_use", "hooks": [known_as] });
    identity.sort_all_objects();
    let hash = format!("sha256:{}", hex::encode(Sha256::digest(identity.to_string())));
    let state = &config.root["hooks"]["state"]
        [format!("{}:pre_tool_use:{group}:{index}", hooks_file.display())];
    state["trusted_hash"] == hash && state["enabled"] != false
}
