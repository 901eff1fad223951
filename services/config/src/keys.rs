//! Which keys of a server's entry deedlog can honour, or may pass over.

use serde_json::Value;

use crate::client::Client;

/// They withhold something, or add something that the server needs, unless they are empty.
const ENFORCED_BY_CLIENTS: [&str; 9] = [
    "approval_mode",
    "authProviderType",
    "disabledTools",
    "disabled_tools",
    "enabled_tools",
    "excludeTools",
    "headersHelper",
    "sandboxEnabled",
    "trust_mode",
];
/// Those that say how to reach a server, in every client.
pub(crate) const LAUNCH: [&str; 6] = ["command", "args", "env", "url", "serverUrl", "headers"];
/// Codex's own ways to say how to reach a server.
pub(crate) const CODEX: [&str; 6] = [
    "env_vars",
    "bearer_token_env_var",
    "env_http_headers",
    "tool_timeout_sec",
    "startup_timeout_sec",
    "startup_timeout_ms",
];
/// Those that only some clients read.
const OPTIONAL: [&str; 3] = ["cwd", "envFile", "timeout"];
/// deedlog's own.
pub(crate) const OURS: [&str; 7] =
    ["recipes", "prefix", "context", "context_argument", "context_header", "inherit_env", "roots"];
/// Those that are checked elsewhere.
const CHECKED: [&str; 11] = [
    "type",
    "protocol",
    "transport",
    "disabled",
    "enabled",
    "quarantined",
    "oauth",
    "auth",
    "tools",
    "isolation",
    "includeTools",
];
/// Labels, and leave to run unasked. Without them nobody can do more.
const HARMLESS: [&str; 19] = [
    "required",
    "supports_parallel_tool_calls",
    "name",
    "description",
    "title",
    "icon",
    "note",
    "comment",
    "version",
    "gallery",
    "source",
    "created",
    "updated",
    "trust",
    "autoApprove",
    "alwaysAllow",
    "alwaysLoad",
    "skip_quarantine",
    "reconnect_on_use",
];

/// A key that only a client enforces. To pass over it would give an agent what its user has withheld.
pub(crate) fn restricting(entry: &Value) -> Option<&'static str> {
    let is_set = |key: &&str| match &entry[key] {
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        Value::String(text) => !["", "auto"].contains(&text.as_str()),
        other => *other == true,
    };
    let isolation = &entry["isolation"];
    let has_mode = isolation["mode"].as_str().is_some_and(|mode| !["", "none"].contains(&mode));
    let tools = &entry["tools"];
    let lists_tools = tools.is_array() || tools.is_string();
    let allows_all =
        *tools == "*" || tools.as_array().is_some_and(|tools| tools.contains(&"*".into()));
    let others = [
        // An empty list of the tools to keep keeps none.
        ("includeTools", !entry["includeTools"].is_null()),
        ("tools", lists_tools && !allows_all),
        ("isolation", *isolation == true || isolation["enabled"] == true || has_mode),
    ];
    let other = others.into_iter().find_map(|(key, restricts)| restricts.then_some(key));
    ENFORCED_BY_CLIENTS.into_iter().find(is_set).or(other)
}

/// Fails for a key whose meaning deedlog does not know, since it might be a restriction.
pub(crate) fn check_known(entry: &Value) -> Result<(), String> {
    let lists = [&ENFORCED_BY_CLIENTS[..], &LAUNCH, &CODEX, &OPTIONAL, &OURS, &CHECKED, &HARMLESS];
    let is_comment = |key: &str| key.starts_with("//") || ["_comment", "$comment"].contains(&key);
    let is_known = |key: &str| lists.iter().any(|list| list.contains(&key)) || is_comment(key);
    match given(entry).find(|key| !is_known(key)) {
        Some(key) => Err(format!("deedlog does not know what {key:?} does")),
        None => Ok(()),
    }
}

/// Fails for a key that deedlog would obey, though `client` ignores it or reads it differently.
pub(crate) fn check_read_alike(entry: &Value, client: &Client) -> Result<(), String> {
    let differs = |key: &&str| match client.name {
        // There an empty list keeps no tool.
        "codex" if *key == "enabled_tools" => true,
        name if CODEX.contains(key) => name != "codex",
        _ => OPTIONAL.contains(key) && !client.optional_keys.contains(key),
    };
    match given(entry).find(differs) {
        Some(key) => Err(format!("{} may not read {key:?} as deedlog does", client.name)),
        None => Ok(()),
    }
}

fn given(entry: &Value) -> impl Iterator<Item = &str> {
    let members = entry.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    members.map(|(key, _)| if key == "working_dir" { "cwd" } else { key.as_str() })
}
