//! The file as a whole: our settings, and the places where clients list their servers.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde_json::Value;

use crate::error::nearest;
use crate::server::{self, Entry, Loaded};
use crate::source::Source;
use crate::{Config, ConfigError, Settings, Unusable};

/// Claude's, Cursor's and MCPProxy's; VS Code's mcp.json; VS Code's settings.json.
pub(crate) const SERVER_LISTS: [&[&str]; 3] = [&["mcpServers"], &["servers"], &["mcp", "servers"]];

/// The config file of deedlog. Keys that are not listed here are left to MCP clients.
#[derive(JsonSchema)]
#[schemars(title = "deedlog config", rename_all = "camelCase")]
#[expect(dead_code, reason = "it only describes the file")]
struct File {
    #[schemars(flatten)]
    settings: Settings,
    /// The upstream servers, by name.
    mcp_servers: Option<BTreeMap<String, Entry>>,
}

/// The JSON Schema of the file.
pub fn schema() -> Value {
    schemars::schema_for!(File).into()
}

pub(crate) fn load(source: &Source) -> Result<Config, ConfigError> {
    let mut settings: Settings = source.decode(&[], &source.root)?;
    settings.signing_key = settings.signing_key.map(|path| source.dir().join(path));
    let mut config = Config {
        path: Some(source.path.clone()),
        settings,
        warnings: slips(source),
        ..Config::default()
    };
    for list in SERVER_LISTS {
        for (key, name, entry) in entries(source, list)? {
            let at = [list, &[key.as_str()]].concat();
            let taken = config.servers.iter().any(|server| server.name == name);
            match server::load(source, &at, name, entry)? {
                Loaded::Off => {}
                Loaded::Server(_) if taken => {
                    config.unusable.push(Unusable::new(name, "another server has this name"))
                }
                Loaded::Server(server) => config.servers.push(*server),
                Loaded::Unusable(reason) => config.unusable.push(Unusable::new(name, reason)),
            }
        }
    }
    Ok(config)
}

/// Each entry of a map or a list of servers: its key in the file, its name and its value.
pub(crate) fn entries<'a>(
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

fn slips(source: &Source) -> Vec<String> {
    let schema = schema();
    let ours: Vec<&str> = schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| key.as_str())
        .collect();
    let theirs = source
        .root
        .as_object()
        .into_iter()
        .flatten()
        .map(|(key, _)| key.as_str())
        .filter(|key| !ours.contains(key));
    let warn = |key| {
        Some(source.error(
            &[key],
            format!("{key:?} is ignored; did you mean {:?}?", nearest(key, ours.iter().copied())?),
        ))
    };
    theirs.filter_map(warn).map(|warning| warning.to_string()).collect()
}
