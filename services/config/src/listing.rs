//! The places where clients list their servers.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::ConfigError;
use crate::source::Source;

/// Claude's, Cursor's and MCPProxy's; VS Code's mcp.json; VS Code's settings.json.
pub(crate) const SERVER_LISTS: [&[&str]; 3] = [&["mcpServers"], &["servers"], &["mcp", "servers"]];

/// A server's entry, and where it stands.
pub(crate) struct Listed<'a> {
    pub(crate) source: &'a Source,
    pub(crate) list: &'static [&'static str],
    /// Its key in the list, which is a number where that is an array.
    key: String,
    pub(crate) name: &'a str,
    pub(crate) entry: &'a Value,
}

impl Listed<'_> {
    /// The keys that lead to it.
    pub(crate) fn at(&self) -> Vec<&str> {
        [self.list, &[self.key.as_str()]].concat()
    }
}

/// Every server that a file lists.
pub(crate) fn entries(source: &Source) -> Result<Vec<Listed<'_>>, ConfigError> {
    let mut all = Vec::new();
    for list in SERVER_LISTS {
        let entries = entries_of_list(source, list)?.into_iter();
        all.extend(entries.map(|(key, name, entry)| Listed { source, list, key, name, entry }));
    }
    Ok(all)
}

/// Each entry of a map or a list of servers: its key in the file, its name and its value.
fn entries_of_list<'a>(
    source: &'a Source,
    list: &[&str],
) -> Result<Vec<(String, &'a str, &'a Value)>, ConfigError> {
    match list.iter().try_fold(&source.root, |value, key| value.get(key)) {
        None | Some(Value::Null) => Ok(Vec::new()),
        Some(Value::Object(map)) => {
            Ok(map.iter().map(|(name, entry)| (name.clone(), name.as_str(), entry)).collect())
        }
        Some(Value::Array(items)) => {
            let named = |(index, entry): (usize, &'a Value)| {
                (index.to_string(), entry["name"].as_str().unwrap_or_default(), entry)
            };
            Ok(items.iter().enumerate().map(named).collect())
        }
        Some(_) => {
            Err(source
                .error(list, format!("{:?} must be a map of servers, or a list", list.join("."))))
        }
    }
}

/// The place of servers that a team shares: `.mcp.deedlog.json` for `.mcp.json`.
pub(crate) fn servers_beside(client: &Path) -> PathBuf {
    client.with_extension("deedlog.json")
}
