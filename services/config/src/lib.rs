//! One JSON file, with comments and trailing commas allowed. An MCP client's own file works as it is.

mod access;
mod approval;
mod client;
mod config;
mod contract;
mod error;
mod expand;
mod file;
mod hooks;
mod inherit;
pub mod init;
mod journal;
mod keys;
mod launch;
mod listing;
mod nats;
mod oauth;
mod project;
mod recipes;
mod rules;
mod search;
mod select;
mod server;
mod settings;
mod snapshots;
mod source;
mod spelling;
mod usage;
mod webhooks;

pub use access::*;
pub use approval::Approval;
pub use config::Config;
pub use contract::Contract;
pub use error::ConfigError;
pub use file::schema;
pub use hooks::{HOOK_FILES, HookConfig, Hooks, client_folder, hook_files, server_names};
pub use inherit::Environment;
pub use launch::Launch;
pub use nats::*;
pub use oauth::OAuthClient;
pub use rules::PolicyFile;
pub use search::*;
pub use server::{BUILT_IN_SERVER, Server, Tool, Unusable};
pub use settings::{
    Listen, MemorySettings, RESULT_FILES, Results, Retention, Settings, Storage, Surface,
    TimestampAuthority, WitnessEntry,
};
pub use snapshots::Snapshots;
pub use usage::Usage;
pub use webhooks::{ALERT_FIELDS, Webhook, WebhookFormat};
