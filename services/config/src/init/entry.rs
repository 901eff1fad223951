//! A client's entry for a server, as it stands once it has moved.

use std::path::Path;

use jsonc_parser::cst::CstNode;
use serde_json::Value;

use super::document::{parse, set};
use super::launcher::is_on;
use crate::{keys, spelling};

/// The entry with `added` members that it lacks, and with its manifests found from any folder.
/// The rest stays as it is written: it is read as its client would read it.
pub(super) fn moved(text: &str, dir: &Path, added: &[(&str, Value)]) -> String {
    let root = parse(text).expect("it was parsed before");
    let entry = root.object_value_or_set();
    for (key, value) in added.iter().filter(|(key, _)| entry.get(key).is_none()) {
        set(&entry, key, value);
    }
    let tools = entry.object_value("tools").map(|tools| tools.properties()).unwrap_or_default();
    for manifest in tools.iter().filter_map(|tool| tool.object_value()?.get("manifest")?.value()) {
        rewrite(&manifest, |path| dir.join(path).display().to_string());
    }
    let moved = root.to_string();
    if text.contains('\n') {
        return moved;
    }
    // Adding a member has spread it over lines, which are indented for no file.
    moved.lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

/// Whether two entries start the same server, with the same settings.
pub(super) fn is_same_server(one: &Value, other: &Value) -> bool {
    let (one, other) = (&spelling::usual(one), &spelling::usual(other));
    let setting = |entry: &Value, key: &str| match &entry[key] {
        // A client's list of all tools, or an empty `args` or `env`, says nothing.
        Value::Array(items) if items.is_empty() || key == "tools" => Value::Null,
        Value::Object(members) if members.is_empty() => Value::Null,
        value => value.clone(),
    };
    let more = ["cwd", "working_dir", "envFile", "timeout", "tools"];
    let mut keys = keys::LAUNCH.into_iter().chain(keys::OURS).chain(keys::CODEX).chain(more);
    is_on(one) && keys.all(|key| setting(one, key) == setting(other, key))
}

/// Changes a node that is a string, and keeps its spelling where its value stays.
pub(super) fn rewrite(node: &CstNode, change: impl Fn(&str) -> String) {
    if let Some(string) = node.as_string_lit()
        && let Ok(text) = string.decoded_value()
        && let changed = change(&text)
        && changed != text
    {
        string.set_raw_value(Value::from(changed).to_string());
    }
}
