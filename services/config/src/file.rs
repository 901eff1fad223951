//! Reads the file as a whole.

use std::collections::BTreeMap;
use std::path::Path;

use deedlog_events::origin::Client;
use schemars::JsonSchema;
use serde_json::Value;

use crate::error::nearest;
use crate::journal::Journal;
use crate::listing::{SERVER_LISTS, entries};
use crate::select::Selection;
use crate::server::Entry;
use crate::source::Source;
use crate::{Config, ConfigError, Hooks, Settings, Usage, rules, webhooks};

/// The config file of deedlog. Keys that are not listed here are left to MCP clients.
#[derive(JsonSchema)]
#[schemars(title = "deedlog config", rename_all = "camelCase")]
#[expect(dead_code, reason = "it only describes the file")]
struct File {
    #[schemars(flatten)]
    settings: Settings,
    /// What coding agents' hooks record.
    hooks: Option<Hooks>,
    /// The upstream servers, by name.
    mcp_servers: Option<BTreeMap<String, Entry>>,
}

/// The JSON Schema of the file.
pub fn schema() -> Value {
    schemars::schema_for!(File).into()
}

impl Config {
    /// The config of a node or a gateway on a port.
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        Self::load_for(path, &Usage::here().by_port())
    }

    pub fn load_for(path: &Path, usage: &Usage) -> Result<Self, ConfigError> {
        load(&Source::read(path)?, usage)
    }

    /// As [`Self::load_for`], where there need be no file at `path`, which is absolute.
    pub fn load_or_default(path: &Path, usage: &Usage) -> Result<Self, ConfigError> {
        let mut config = load(&Source::read_or_empty(path)?, usage)?;
        config.path.take_if(|path| !path.exists());
        Ok(config)
    }
}

pub(crate) fn load(source: &Source, usage: &Usage) -> Result<Config, ConfigError> {
    let mut settings: Settings = source.decode(&[], &source.root)?;
    settings.hooks = Hooks::of(source)?;
    settings.signing_key = settings.signing_key.map(|path| source.dir().join(path));
    settings.tls = settings.tls.map(|tls| tls.under(source.dir()));
    settings.nats.resolve(source.dir());
    settings.search.resolve(source.dir());
    webhooks::settle(source, &mut settings.webhooks)?;
    let schema = schema();
    let sections = [keys_of(&schema), SERVER_LISTS.map(|list| list[0]).into()].concat();
    let entry_keys = keys_of(&schema["$defs"]["Entry"]);
    let mut config = Config {
        path: Some(source.path.clone()),
        rule_set: rules::compile(source, &settings.rules)?.into(),
        settings,
        warnings: slips(source, &[], &source.root, &sections),
        ..Config::default()
    };
    config.warnings.extend(source.repeated_keys(&sections).iter().map(ToString::to_string));
    let mut names: Vec<&str> = Vec::new();
    for listed in entries(source)? {
        names.push(listed.name);
        config.warnings.extend(slips(source, &listed.at(), &listed.entry, &entry_keys));
    }
    // Only a client can get more than it should for lack of the journal.
    let journal = match Journal::read(&source.path) {
        Err(_) if !usage.is_client() => Journal::empty(&source.path),
        read => read?,
    };
    Selection::new(usage, &journal, &mut config).add_all(source)?;
    names.extend(journal.project_server_names());
    names.extend(Client::NAMES);
    names.extend(config.settings.hooks.servers.iter().map(String::as_str));
    config.settings.approval.check(source, &names)?;
    Ok(config)
}

/// The keys of the object at `at` that look like slips for one of `ours`.
fn slips(source: &Source, at: &[&str], object: &Value, ours: &[&str]) -> Vec<String> {
    let keys = object.as_object().into_iter().flatten().map(|(key, _)| key.as_str());
    let warn =
        |key| {
            let meant = nearest(key, ours.iter().copied())?;
            Some(source.error(
                &[at, &[key]].concat(),
                format!("{key:?} is ignored; did you mean {meant:?}?"),
            ))
        };
    keys.filter(|key| !ours.contains(key))
        .filter_map(warn)
        .map(|warning| warning.to_string())
        .collect()
}

fn keys_of(schema: &Value) -> Vec<&str> {
    schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect()
}
