//! Where each coding agent keeps its hooks and its servers.

use std::path::{Path, PathBuf};
use std::{env, io};

use deedlog_events::origin::Client;

use crate::{ConfigError, client_folder};

pub(crate) struct Layout {
    pub(crate) hooks: PathBuf,
    pub(crate) servers: PathBuf,
}

impl Layout {
    pub(crate) fn of(client: Client) -> Result<Self, ConfigError> {
        let homeless =
            || ConfigError::of_file(Path::new("~"))(io::Error::other("there is no home directory"));
        let folder = client_folder(client).ok_or_else(homeless)?;
        let (hooks, servers) = match client {
            Client::Claude if env::var_os("CLAUDE_CONFIG_DIR").is_some_and(|it| !it.is_empty()) => {
                ("settings.json", ".claude.json")
            }
            Client::Claude => {
                return Ok(Self {
                    hooks: folder.join("settings.json"),
                    servers: folder.with_file_name(".claude.json"),
                });
            }
            Client::Codex => ("hooks.json", "config.toml"),
            Client::Gemini => ("settings.json", "settings.json"),
            Client::Cursor => ("hooks.json", "mcp.json"),
            Client::Copilot => ("hooks/deedlog.json", "mcp-config.json"),
        };
        Ok(Self { hooks: folder.join(hooks), servers: folder.join(servers) })
    }
}

/// Whether it has settings, or its program is on the `PATH`.
pub fn is_installed(client: Client) -> bool {
    let path = env::var_os("PATH").unwrap_or_default();
    let has_program = env::split_paths(&path).any(|folder| folder.join(client.as_str()).is_file());
    let has_servers = Layout::of(client).is_ok_and(|layout| layout.servers.exists());
    has_program || has_servers || client_folder(client).is_some_and(|folder| folder.is_dir())
}
