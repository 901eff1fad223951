//! A client's entry for deedlog, in that client's own shape.

use jsonc_parser::cst::{CstInputValue, CstObject};
use serde_json::{Value, json};

use super::document::set;
use super::job::Job;
use crate::expand::PASSED_PREFIX;
use crate::inherit::NAMED_VARIABLES;
use crate::launch;
use crate::listing::{CODEX_LIST, Listed};

/// No client waits longer than this unless it is told to.
const LONGEST_USUAL_TIMEOUT_MS: u64 = 600_000;
/// So that deedlog's answer to a call that timed out still reaches the client.
const TIMEOUT_MARGIN_MS: u64 = 10_000;

pub(super) fn entry(client: &str, list: &[&str], command: String, args: Vec<String>) -> Value {
    match client {
        "opencode" => json!({ "type": "local", "command": ([vec![command], args].concat()) }),
        "copilot" => json!({ "type": "local", "command": command, "args": args, "tools": ["*"] }),
        _ if list.ends_with(&["servers"]) => {
            json!({ "type": "stdio", "command": command, "args": args })
        }
        _ => json!({ "command": command, "args": args }),
    }
}

/// Laid out as the rest of its file is.
fn input(value: Value) -> CstInputValue {
    match value {
        Value::Object(members) => {
            CstInputValue::Object(members.into_iter().map(|(key, it)| (key, input(it))).collect())
        }
        Value::Array(items) => CstInputValue::Array(items.into_iter().map(input).collect()),
        Value::String(text) => text.into(),
        other => super::document::raw(&other.to_string()),
    }
}

impl Job<'_> {
    pub(super) fn add_front(&self, list: &[&str], name: &str, command: String, args: Vec<String>) {
        let entry = if self.client_after.is_array(list) {
            json!({ "command": command, "args": args, "protocol": "stdio", "enabled": true })
        } else {
            entry(self.file.client.name, list, command, args)
        };
        self.client_after.add(list, name, input(entry));
    }

    /// Has the client give deedlog the time and the variables that `servers` had from it.
    pub(super) fn provide_for(&self, list: &[&str], name: &str, servers: &[&Listed<'_>]) {
        let Some(front) = self.client_after.object(list, name) else { return };
        let client = self.file.client;
        let timeouts = servers.iter().filter_map(|it| launch::timeout(&it.entry, client));
        if let Some(longest) = timeouts.chain(launch::timeout_for_all(&self.client.root)).max() {
            let needed_ms =
                (longest.as_millis() as u64).max(LONGEST_USUAL_TIMEOUT_MS) + TIMEOUT_MARGIN_MS;
            match client.name {
                "codex" => raise(&front, "tool_timeout_sec", needed_ms / 1000),
                "zed" => raise(&front, "timeout", needed_ms / 1000),
                _ => raise(&front, "timeout", needed_ms),
            }
        }
        if list == CODEX_LIST {
            provide_for_codex(&front, servers);
        } else if client.withholds_variables {
            // Under its own name, a variable would be inherited by the other servers too.
            for server in servers {
                for variable in client.syntax.names(&server.entry.to_string()) {
                    let env = front.object_value_or_set("env");
                    set(
                        &env,
                        &format!("{PASSED_PREFIX}{variable}"),
                        &format!("${variable}").into(),
                    );
                }
            }
        }
    }
}

/// Text that went in raw becomes a value only when it is parsed again.
fn value_of(front: &CstObject) -> Value {
    crate::source::parse_value(&front.to_string()).unwrap_or_default()
}

fn raise(front: &CstObject, key: &str, needed: u64) {
    let current = value_of(front);
    if current[key].as_f64().is_none_or(|given| given < needed as f64) {
        set(front, key, &needed.into());
    }
}

/// Codex passes on only the variables that an entry names, and cannot rename them.
fn provide_for_codex(front: &CstObject, servers: &[&Listed<'_>]) {
    if let Some(longest) = servers.iter().filter_map(|it| launch::start_timeout(&it.entry)).max() {
        raise(front, "startup_timeout_sec", longest.as_secs() + TIMEOUT_MARGIN_MS / 1000);
    }
    let current = value_of(front);
    let entries = [&current].into_iter().chain(servers.iter().map(|it| &it.entry));
    let mut names: Vec<&str> = entries.flat_map(launch::named_variables).collect();
    names.sort_unstable();
    names.dedup();
    if !names.is_empty() {
        set(front, "env_vars", &json!(names));
        set(&front.object_value_or_set("env"), NAMED_VARIABLES, &names.join(" ").into());
    }
}
