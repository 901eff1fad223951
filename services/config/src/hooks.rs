//! The `hooks` section, and where each coding agent keeps its files.

use std::env;
use std::path::{Path, PathBuf};

use deedlog_events::origin::Client;
use deedlog_events::ruling::Rule;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::client::is_within;
use crate::init::agents::layout::Layout;
use crate::source::Source;
use crate::{Approval, ConfigError, Snapshots};

/// The folder, in the data directory, of what hooks note without a node.
pub const HOOK_FILES: &str = "hooks";

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Hooks {
    /// Folders whose conversations are neither recorded nor imported. `~` is the home folder.
    pub exclude: Vec<PathBuf>,
    /// Whether the text of prompts is recorded. Turns are counted either way.
    pub record_prompts: bool,
    /// The MCP servers that coding agents reach by themselves, so that `approval` may name them.
    pub servers: Vec<String>,
    /// Whether the built-in rules hold what no undo can take back.
    pub guards: bool,
}

impl Default for Hooks {
    fn default() -> Self {
        Self { exclude: Vec::new(), record_prompts: true, servers: Vec::new(), guards: true }
    }
}

impl Hooks {
    pub fn excludes(&self, folder: &Path) -> bool {
        self.exclude
            .iter()
            .any(|excluded| folder.starts_with(excluded) || is_within(folder, excluded))
    }

    /// The section of this file. A client's own `hooks`, which lists commands by event, is none of ours.
    pub(crate) fn of(source: &Source) -> Result<Self, ConfigError> {
        let section = &source.root["hooks"];
        let is_event = |key: &String| key.contains(char::is_uppercase) || key == "stop";
        let lists_commands =
            |(key, value): (&String, &serde_json::Value)| is_event(key) && value[0].is_object();
        if section.is_null()
            || section.as_object().is_some_and(|members| members.iter().any(lists_commands))
        {
            return Ok(Self::default());
        }
        let mut hooks: Self = source.decode(&["hooks"], section)?;
        for folder in &mut hooks.exclude {
            let at_home = env::home_dir()
                .zip(folder.strip_prefix("~").ok())
                .map(|(home, rest)| home.join(rest));
            *folder = at_home.unwrap_or_else(|| source.dir().join(&folder));
        }
        Ok(hooks)
    }
}

/// As much of a config as a hook's own process needs. The node reads the rest.
#[derive(Default)]
pub struct HookConfig {
    pub hooks: Hooks,
    pub require_for: Vec<String>,
    pub rules: Vec<Rule>,
    pub snapshots: Snapshots,
}

impl HookConfig {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let source = Source::read(path)?;
        let approval: Option<Approval> = source.decode(&["approval"], &source.root["approval"])?;
        let snapshots: Option<Snapshots> =
            source.decode(&["snapshots"], &source.root["snapshots"])?;
        Ok(Self {
            hooks: Hooks::of(&source)?,
            rules: crate::rules::read(&source)?,
            snapshots: snapshots.unwrap_or_default(),
            require_for: approval.unwrap_or_default().require_for,
        })
    }
}

/// The folder of a client's settings and transcripts. None where there is no home.
pub fn client_folder(client: Client) -> Option<PathBuf> {
    let named = |variable| env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    let at_home = || Some(env::home_dir()?.join(format!(".{client}")));
    match client {
        Client::Claude => named("CLAUDE_CONFIG_DIR"),
        Client::Codex => named("CODEX_HOME"),
        Client::Gemini => named("GEMINI_CLI_HOME").map(|home| home.join(".gemini")),
        Client::Copilot => named("COPILOT_HOME"),
        Client::Cursor => None,
    }
    .or_else(at_home)
}

/// The files that have deedlog's hooks, or that decide whether those run.
pub fn hook_files() -> Vec<PathBuf> {
    let layouts =
        Client::ALL.iter().filter_map(|client| Some((*client, Layout::of(*client).ok()?)));
    let files = layouts
        .flat_map(|(client, it)| [Some(it.hooks), (client == Client::Codex).then_some(it.servers)]);
    files.flatten().collect()
}

/// The names of the servers in a client's file. None where it cannot be read.
pub fn server_names(file: &Path) -> Vec<String> {
    let servers =
        Source::read(file).map(|mut source| source.root["mcpServers"].take()).unwrap_or_default();
    servers.as_object().into_iter().flat_map(|servers| servers.keys().cloned()).collect()
}
