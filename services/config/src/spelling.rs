//! Clients spell a server's entry in their own ways. It is read in one.

use serde_json::{Map, Value, json};

/// Other names for a key. Where an entry has both, the first wins.
const ALIASES: [(&str, &str); 3] =
    [("httpUrl", "url"), ("environment", "env"), ("http_headers", "headers")];
/// Codex's ways to run a tool that ask its user no more than it asks about deedlog's.
const UNASKED: [&str; 2] = ["auto", "approve"];

/// The entry with `command` as a text beside its `args`, and with the usual names for its keys.
pub(crate) fn usual(entry: &Value) -> Value {
    let Value::Object(mut members) = entry.clone() else { return entry.clone() };
    split_command(&mut members);
    for (alias, key) in ALIASES {
        if let Some(value) = members.shift_remove(alias).filter(|value| !value.is_null()) {
            members.insert(key.into(), value);
        }
    }
    fold_approval_modes(&mut members);
    // Zed writes these for every server.
    members.retain(|key, value| match key.as_str() {
        "remote" => *value != false,
        "settings" => *value != json!({}),
        _ => true,
    });
    members.into()
}

/// OpenCode has one list of words. Zed had an object.
fn split_command(members: &mut Map<String, Value>) {
    match members.get("command").cloned() {
        Some(Value::Array(words)) if !words.is_empty() && !members.contains_key("args") => {
            members.insert("command".into(), words[0].clone());
            members.insert("args".into(), words[1..].into());
        }
        Some(Value::Object(mut inner)) if inner.contains_key("path") => {
            members.extend(inner.shift_remove("path").map(|path| ("command".into(), path)));
            members.extend(inner);
        }
        _ => {}
    }
}

/// Leaves `approval_mode` where Codex asks about any tool, and its settings nowhere else.
fn fold_approval_modes(members: &mut Map<String, Value>) {
    let mut modes = Vec::from_iter(members.shift_remove("default_tools_approval_mode"));
    if let Some(Value::Object(tools)) = members.get_mut("tools") {
        let settings = tools.values_mut().filter_map(Value::as_object_mut);
        modes.extend(settings.filter_map(|tool| tool.shift_remove("approval_mode")));
        tools.retain(|_, tool| modes.is_empty() || *tool != json!({}));
    }
    let asking = modes.into_iter().find(|mode| UNASKED.iter().all(|unasked| mode != unasked));
    members.extend(asking.map(|mode| ("approval_mode".into(), mode)));
}
