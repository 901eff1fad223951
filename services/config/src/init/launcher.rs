//! The client's entry for deedlog.

use std::path::{Path, PathBuf};

use deedlog_events::Id;
use serde_json::{Value, json};

use crate::client::is_same;
use crate::{Usage, server};

/// How a client is to launch deedlog. Every path is absolute.
pub struct Launcher {
    pub binary: PathBuf,
    pub config: PathBuf,
    /// Whether deedlog finds `config` without being told.
    pub config_is_default: bool,
    pub data: PathBuf,
    pub data_is_default: bool,
    /// By default, the client that the file's path suggests.
    pub agent: Option<Id>,
    /// Where `init` runs.
    pub usage: Usage,
}

impl Launcher {
    pub(super) fn is_deedlog(&self, entry: &Value) -> bool {
        server::launches_deedlog(entry) || entry["command"] == json!(self.binary)
    }

    pub(super) fn has_our_config(&self, entry: &Value) -> bool {
        let named = option(entry, "--config").or(entry["env"]["DEEDLOG_CONFIG"].as_str());
        named.map_or(self.config_is_default, |path| is_same(Path::new(path), &self.config))
    }

    /// The command and the last arguments of an entry in one person's file. They name the config
    /// and the data, since a client may pass on little of its user's environment.
    pub(super) fn private_command(&self) -> (String, Vec<String>) {
        let text = |path: &Path| path.display().to_string();
        let args = vec!["--config".into(), text(&self.config), "--data".into(), text(&self.data)];
        (text(&self.binary), args)
    }
}

pub(super) fn is_on(entry: &Value) -> bool {
    entry["disabled"] != true && entry["enabled"] != false
}

/// The value that an entry's arguments give to `flag`.
pub(super) fn option<'a>(entry: &'a Value, flag: &str) -> Option<&'a str> {
    let args: Vec<&str> = entry["args"].as_array()?.iter().filter_map(Value::as_str).collect();
    let apart = args.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1]);
    apart.or_else(|| args.iter().find_map(|arg| arg.strip_prefix(flag)?.strip_prefix('=')))
}

/// The name that an entry's calls are recorded under.
pub(super) fn agent_of(entry: &Value) -> String {
    option(entry, "--agent").unwrap_or("local").to_owned()
}
