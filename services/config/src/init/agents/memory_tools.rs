//! The entry for `deedlog mcp` among a client's servers, which gives it the memory tools.

use crate::init::document::{Document, raw};
use crate::init::{Launcher, front};
use crate::listing::{CODEX_LIST, USUAL_LIST};
use crate::source::{Source, is_toml};
use crate::{BUILT_IN_SERVER, ConfigError};
use deedlog_events::origin::Client;

fn list_of(file: &Source) -> &'static [&'static str] {
    if is_toml(&file.path) { CODEX_LIST } else { USUAL_LIST }
}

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
    let list = list_of(file);
    let key = list[0];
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
    if !(file.root[key].is_null() || file.root[key].is_object()) {
        return Err(file.error(list, format!("{key:?} must be an object")));
    }
    let document = Document::new(file)?;
    let entry = front::entry(client.agent(), list, command, args);
    document.add(list, &name, raw(&entry.to_string()));
    Ok((document.to_string(), Some(name)))
}

pub(super) fn remove(file: &Source, name: &str) -> Result<String, ConfigError> {
    let document = Document::new(file)?;
    document.remove(list_of(file), name);
    Ok(document.to_string())
}
