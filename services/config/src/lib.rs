//! One JSON file, with comments and trailing commas allowed. An MCP client's own file works as it is.

mod access;
mod approval;
mod contract;
mod error;
mod expand;
mod file;
pub mod init;
mod nats;
mod oauth;
mod recipes;
mod search;
mod server;
mod settings;
mod source;

use std::path::{Path, PathBuf};

use deedlog_events::rules::{Rules, ServerRules, ToolRules};

pub use access::*;
pub use approval::Approval;
pub use contract::Contract;
pub use deedlog_events::{open_text, read_text};
pub use error::ConfigError;
pub use file::schema;
pub use nats::*;
pub use oauth::OAuthClient;
pub use search::*;
pub use server::{BUILT_IN_SERVER, Launch, Server, Tool, Unusable};
pub use settings::{
    Listen, MemorySettings, Results, Retention, Settings, Storage, Surface, WitnessEntry,
};

#[derive(Debug, Clone, Default)]
pub struct Config {
    /// The file that it came from, as an absolute path.
    pub path: Option<PathBuf>,
    pub settings: Settings,
    pub servers: Vec<Server>,
    /// Entries that cannot be used. Each costs only itself.
    pub unusable: Vec<Unusable>,
    /// What looks like a slip, but may be a client's own key.
    pub warnings: Vec<String>,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, ConfigError> {
        file::load(&source::Source::read(path)?)
    }

    /// All that policy needs of it, and no credentials.
    pub fn rules(&self) -> Rules {
        let of_tool = |(name, tool): (&String, &Tool)| {
            let contract = tool.contract.as_ref().map(|contract| contract.rules.clone());
            (name.clone(), ToolRules { class: tool.class, context: tool.context, contract })
        };
        let of_server = |server: &Server| {
            (
                server.name.clone(),
                ServerRules {
                    context: server.context,
                    tools: server.tools.iter().map(of_tool).collect(),
                },
            )
        };
        Rules {
            intent_declaration: self.settings.intent_declaration.clone(),
            pins: self.settings.pins,
            approval: self.settings.approval.rules(),
            servers: self.servers.iter().map(of_server).collect(),
        }
    }
}
