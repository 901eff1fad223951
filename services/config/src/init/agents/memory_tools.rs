//! The entry for `deedlog mcp` among a client's servers, which gives it the memory tools.

use deedlog_events::origin::Client;
use serde_json::json;

use super::codex;
use super::layout::is_toml;
use crate::init::Launcher;
use crate::init::document::{self, Document, raw};
use crate::source::Source;
use crate::{BUILT_IN_SERVER, ConfigError};

const SERVERS: &str = "mcpServers";

/// deedlog's own config, which must exist, since the clients' entries name it.
pub(super) fn own_config(config: &Source, model: Option<&str>) -> Result<String, ConfigError> {
    let document = Document::new(config)?;
    document.ensure_list();
    model.inspect(|model| document.set_search_model(model));
    Ok(document.to_string())
}

/// Gives the file's new text, and the entry's name unless the client had one for deedlog.
pub(super) fn add(
    file: &Source,
    client: Client,
    launcher: &Launcher,
) -> Result<(String, Option<String>), ConfigError> {
    let key = if is_toml(&file.path) { codex::SERVERS } else { SERVERS };
    let servers = file.root[key].as_object().cloned().unwrap_or_default();
    if servers.values().any(|entry| launcher.is_deedlog(entry)) {
        return Ok((file.text.clone(), None));
    }
    let names = [BUILT_IN_SERVER.to_owned(), format!("{BUILT_IN_SERVER}-gateway")];
    let name = names.into_iter().find(|name| !servers.contains_key(name));
    let name = name.ok_or_else(|| {
        file.error(&[key], "other servers have taken deedlog's names; rename one")
    })?;
    let (command, places) = launcher.private_command();
    let args: Vec<String> =
        ["mcp", "--agent", client.agent()].map(String::from).into_iter().chain(places).collect();
    if is_toml(&file.path) {
        return Ok((codex::add_server(file, &name, &command, &args)?, Some(name)));
    }
    let entry = match client {
        Client::Copilot => {
            json!({ "type": "local", "command": command, "args": args, "tools": ["*"] })
        }
        _ => json!({ "command": command, "args": args }),
    };
    let root = document::parse(&file.text).ok_or_else(|| file.error(&[], "it cannot be edited"))?;
    let list = root.object_value_or_set().object_value_or_create(SERVERS);
    list.ok_or_else(|| file.error(&[SERVERS], "\"mcpServers\" must be an object"))?
        .append(&name, raw(&entry.to_string()));
    Ok((root.to_string(), Some(name)))
}

pub(super) fn remove(file: &Source, name: &str) -> Result<String, ConfigError> {
    if is_toml(&file.path) {
        return codex::remove_server(file, name);
    }
    let document = Document::new(file)?;
    document.remove(&[SERVERS], name);
    Ok(document.to_string())
}
