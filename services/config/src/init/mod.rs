//! Puts deedlog in front of the servers in a client's file, and takes it away again.
//!
//! No agent and no server gains by it. A server moves only where deedlog understands all that
//! its client says of it, and it is then given to that client alone.

mod admit;
pub mod agents;
mod document;
mod entry;
mod front;
mod job;
mod launcher;
mod plan;
mod project;
mod redact;
mod revert;
mod toml_file;
mod user;

use std::path::Path;

use self::document::Document;
use self::job::Job;
use crate::client::{ClientFile, is_same};
use crate::journal::Journal;
use crate::listing::{SERVER_LISTS, entries, entries_of_projects, lists};
use crate::source::Source;
use crate::{ConfigError, Usage, file};

pub use self::agents::HOOK_PROGRAM;
pub use self::launcher::Launcher;
pub use self::plan::{Change, Moved, Plan, Stayed};
pub use self::revert::plan_revert;

/// Plans to move the servers of `client` behind deedlog, and to leave one entry for deedlog.
/// A `model` becomes the config's `search.model`.
pub fn plan(client: &Path, launcher: &Launcher, model: Option<&str>) -> Result<Plan, ConfigError> {
    let (client, config) = open(client, &launcher.config, &launcher.usage)?;
    let mut job = Job {
        launcher,
        file: ClientFile::at(&client.path, launcher.usage.home.as_deref()),
        client: &client,
        client_after: Document::new(&client)?,
        config: &config,
        config_after: Document::new(&config)?,
        journal: Journal::read(&config.path)?,
        plan: Plan::default(),
    };
    if let Some(model) = model {
        job.config_after.set_search_model(model);
    }
    let (ours, mut servers): (Vec<_>, Vec<_>) =
        entries(&client)?.into_iter().partition(|listed| launcher.is_deedlog(&listed.entry));
    servers.extend(
        entries_of_projects(&client)?.into_iter().filter(|it| !launcher.is_deedlog(&it.entry)),
    );
    if servers.is_empty() {
        check_has_list(&client, &job.file)?;
    }
    match job.file.project {
        Some(_) => project::plan(&mut job, &ours, &servers)?,
        None => user::plan(&mut job, &ours, &servers)?,
    }

    if job.file.client.has_hidden_switches && !job.plan.moved.is_empty() {
        job.plan.notes.push(format!(
            "deedlog cannot see the tools or servers that you switched off in the window of {}. Switch them off in deedlog too.",
            job.file.client.name
        ));
    }
    Ok(job.plan)
}

/// An entry in a file that keeps its servers in some other way would record nothing.
fn check_has_list(client: &Source, file: &ClientFile) -> Result<(), ConfigError> {
    let is_blank = client.root.as_object().is_some_and(|members| members.is_empty());
    if !lists(&client.path, &client.root).is_empty() || is_blank && file.is_known() {
        return Ok(());
    }
    let places = SERVER_LISTS.map(|list| list.join(".")).join(", ");
    let problem = format!(
        "it has no servers under {places} or projects.*.mcpServers, nor at the top of an mcp.json. \
        To record a coding agent that has none, run `deedlog init` with no file"
    );
    Err(ConfigError { path: client.path.clone(), line: None, problem })
}

fn open(client: &Path, config: &Path, usage: &Usage) -> Result<(Source, Source), ConfigError> {
    let client = Source::read(client)?;
    let config = Source::read_or_empty(config)?;
    if is_same(&client.path, &config.path) {
        return Err(client.error(&[], "this is deedlog's own config; name a client's file"));
    }
    let sections = SERVER_LISTS.map(|list| list[0]);
    if let Some(repeated) =
        [&client, &config].iter().find_map(|file| file.repeated_keys(&sections).pop())
    {
        return Err(repeated);
    }
    file::load(&config, &usage.clone().by_port())?;
    Ok((client, config))
}
