//! Adds deedlog's hooks and memory tools to the coding agents on this machine, and takes them away again.

mod check;
mod codex;
mod hooks;
pub(crate) mod layout;
mod memory_tools;
mod record;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use deedlog_events::origin::Client;

pub use self::check::{Standing, standing};
pub use self::hooks::HOOK_PROGRAM;
use self::layout::Layout;
pub use self::layout::is_installed;
use self::record::Record;
use super::{Launcher, Plan, plan_revert};
use crate::journal::Journal;
use crate::source::{Source, is_toml};
use crate::{ConfigError, Usage, file};

/// A team's ledger, on which the hooks are to record.
pub struct Remote {
    pub url: String,
    pub key: String,
    pub authority: Option<PathBuf>,
}

/// Files as they are, and as they are to be.
#[derive(Default)]
struct Edits(BTreeMap<PathBuf, (Source, String)>);

impl Edits {
    /// `change` gets the file as earlier edits left it.
    fn edit(
        &mut self,
        path: &Path,
        change: impl FnOnce(&Source) -> Result<String, ConfigError>,
    ) -> Result<(), ConfigError> {
        let (before, text) = match self.0.remove(path) {
            Some(edited) => edited,
            None => {
                let before = Source::read_or_empty(path)?;
                let text = before.text.clone();
                (before, text)
            }
        };
        let after = change(&Source::new(path, text)?)?;
        self.0.insert(path.to_owned(), (before, Source::new(path, after)?.text));
        Ok(())
    }

    fn changed(self) -> impl Iterator<Item = (Source, String)> {
        self.0.into_values().filter(|(before, after)| before.text != *after)
    }
}

/// A `model` becomes the config's `search.model`. What is there already stays as it is.
pub fn plan(
    clients: &[Client],
    launcher: &Launcher,
    remote: Option<&Remote>,
    model: Option<&str>,
) -> Result<Plan, ConfigError> {
    let config = Source::read_or_empty(&launcher.config)?;
    file::load(&config, &Usage::here().by_port())?;
    let mut record = Record::read(&config.path)?;
    let mut plan = Plan::default();

    // The hooks name the config and the key's file, so those are written first.
    let mut own = Edits::default();
    own.edit(&config.path, |config| memory_tools::own_config(config, model))?;
    let key_file = record::key_file(&config.path);
    if let Some(remote) = remote {
        plan.write_secret(&key_file, &remote.key);
    }
    let mut edits = Edits::default();
    for &client in clients {
        let layout = Layout::of(client)?;
        let command =
            hooks::command(client, launcher, remote.map(|remote| (remote, key_file.as_path())));
        edits.edit(&layout.hooks, |file| hooks::add(file, client, &command))?;
        if remote.is_none() {
            edits.edit(&layout.servers, |file| {
                let (text, added) = memory_tools::add(file, client, launcher)?;
                record.servers.extend(added.map(|name| (file.path.clone(), name)));
                Ok(text)
            })?;
        }
    }
    let changes: Vec<_> = own.changed().chain(edits.changed()).collect();
    for (before, after) in &changes {
        record.note(before, after)?;
    }
    if !changes.is_empty() {
        record.keep(&mut plan);
    }
    changes.into_iter().for_each(|(before, after)| plan.rewrite(&before, after));
    Ok(plan)
}

/// The clients' files whose servers were moved behind this config: those of these agents, or with None all.
fn moved_files(config: &Path, only: Option<&[Client]>) -> Result<Vec<PathBuf>, ConfigError> {
    let is_meant = |agent: Option<&str>| {
        only.is_none_or(|clients| {
            agent.and_then(Client::named_by).is_some_and(|it| clients.contains(&it))
        })
    };
    let journal = Journal::read(config)?;
    Ok(journal
        .files()
        .filter(|(path, agent)| is_meant(*agent) && path.exists())
        .map(|(path, _)| path)
        .collect())
}

/// Undoes all that `init` did, for these clients or with None for all. Each plan is applied before the next is made.
pub fn revert(config: &Path, only: Option<&[Client]>) -> Result<Plan, ConfigError> {
    let mut done = Plan::default();
    let mut apply = |plan: Plan| {
        plan.apply()?;
        done.merge(plan);
        Ok::<_, ConfigError>(())
    };
    // Hooks go first: they must go even where the config is at fault, and what follows then fails.
    let files = moved_files(config, only).unwrap_or_default();
    apply(plan_removal(config, only, !files.is_empty())?)?;
    for file in &files {
        apply(plan_revert(file, config)?)?;
    }
    if !files.is_empty() {
        apply(plan_removal(config, only, false)?)?;
    }
    Ok(done)
}

/// With `only_hooks`, an entry for deedlog stays, since servers are still behind it.
fn plan_removal(
    config: &Path,
    only: Option<&[Client]>,
    only_hooks: bool,
) -> Result<Plan, ConfigError> {
    let mut record = Record::read(config)?;
    let layouts = only.unwrap_or(Client::ALL).iter().flat_map(|client| Layout::of(*client));
    let mut paths: BTreeSet<PathBuf> =
        layouts.flat_map(|layout| [layout.hooks, layout.servers]).collect();
    // A variable that moved a client's folder may not be set now.
    paths.extend(
        record.paths().filter(|path| only.is_none() && *path != config).map(Path::to_owned),
    );
    let mut plan = Plan::default();
    for path in paths {
        let server = record.servers.get(&path).filter(|_| !only_hooks);
        match without_deedlog(&path, server) {
            Ok((before, after)) => {
                record.servers.retain(|file, _| only_hooks || *file != path);
                let is_last_step = !record.servers.contains_key(&path);
                record.put_back(&mut plan, &before, after, is_last_step)?;
            }
            Err(error) => {
                plan.stay(&path.display().to_string(), &format!("it cannot be read: {error}"))
            }
        }
    }
    // A hook that is left would deny every call without its config.
    if only.is_none() && record.paths().all(|path| path == config) {
        record.put_back_own(&mut plan, config)?;
    }
    record.keep(&mut plan);
    Ok(plan)
}

/// A file, and its text without deedlog's hooks and without the server of this name.
fn without_deedlog(path: &Path, server: Option<&String>) -> Result<(Source, String), ConfigError> {
    let before = Source::read_or_empty(path)?;
    let text = match server {
        Some(name) => memory_tools::remove(&before, name)?,
        None => before.text.clone(),
    };
    let after = if is_toml(path) { text } else { hooks::remove(&Source::new(path, text)?)? };
    Ok((before, after))
}
