//! `init` on a project's file. Its servers move into a file of their own, and stay that project's.

use std::env;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::admit::{self, Front};
use super::document::{self, Document};
use super::entry;
use super::job::Job;
use super::launcher::{agent_of, is_on, option};
use crate::ConfigError;
use crate::client::Kind;
use crate::journal::{Owner, ProjectServers};
use crate::listing::{Listed, USUAL_LIST, entries, servers_beside};
use crate::project::{WORKSPACE_PREFIX, digest, private_servers};
use crate::source::Source;

/// Not the name of the entry in a user's file, which this one would hide.
const ENTRY_NAME: &str = "deedlog-project";

pub(super) fn plan(
    job: &mut Job<'_>,
    ours: &[Listed<'_>],
    servers: &[Listed<'_>],
) -> Result<(), ConfigError> {
    let existing = ours.iter().find(|it| is_front(it));
    if let Some(off) = existing.filter(|it| !is_on(&it.entry)) {
        return Err(job.client.error(&off.at(), "this entry for deedlog is switched off"));
    }
    let is_shared = existing.map_or_else(|| !is_ignored(&job.file.path), is_shared);
    let kept = Source::read_or_empty(&servers_path(&job.file.path, &job.config.path, is_shared))?;
    check_kept(job, &kept, existing)?;
    let kept_after = Document::new(&kept)?;
    let list = existing.map_or_else(|| job.main_list(), |it| it.list.clone());
    let name = match existing {
        Some(existing) => existing.name.to_owned(),
        None => job.client_after.free_name(ENTRY_NAME, "gateway"),
    };
    let front = Front { name: &name, entry: existing.map(|it| &it.entry) };
    let mut moved = Vec::new();
    for listed in admit::movable(job, &front, servers)? {
        if adopt(job, listed, &kept_after, is_shared) {
            job.plan.move_to(listed.name, listed.name);
            moved.push(listed);
        } else {
            job.plan.stay(listed.name, "another server of that name has moved already");
        }
    }
    if existing.is_none() && !ours.is_empty() && moved.is_empty() {
        return job.plan.change_private(job.config, job.config_after.to_string());
    }

    kept_after.ensure_list();
    let written = Source::new(&kept.path, kept_after.to_string())?;
    let digest = digest(&written);
    let chosen = job.launcher.agent.as_ref().map_or_else(|| job.file.agent(), ToString::to_string);
    let agent = existing.map_or(chosen, |it| agent_of(&it.entry));
    match existing {
        Some(existing) => set_digest(job, existing, &digest),
        None => add_front(job, &name, &agent, &digest, is_shared),
    }
    let now_kept = entries(&written)?;
    job.provide_for(&list, &name, &now_kept.iter().collect::<Vec<_>>());
    moved.iter().for_each(|listed| job.client_after.remove(&listed.list, listed.name));

    let names = now_kept.iter().map(|listed| listed.name.to_owned()).collect();
    let project = ProjectServers { path: kept.path.clone(), digest, names };
    let owner = Owner { file: job.file.path.clone(), agent, project: Some(project) };
    match existing {
        Some(_) => job.journal.note_again(job.client, &job.client_after.to_string(), owner),
        None => {
            job.journal.note(job.client, job.client_after.to_string(), owner, None, Vec::new())?
        }
    }
    if is_shared {
        job.plan.change_like(&kept, written.text, &job.client.path)?;
    } else {
        job.plan.change_private(&kept, written.text)?;
        job.config_after.ensure_list();
    }
    job.write_config_and_client()
}

/// Whether this entry for deedlog is the one for a project's servers.
pub(super) fn is_front(listed: &Listed<'_>) -> bool {
    option(&listed.entry, "--moved-from").is_some()
}

pub(super) fn is_shared(front: &Listed<'_>) -> bool {
    option(&front.entry, "--moved-from").is_some_and(|path| Path::new(path).is_relative())
}

pub(super) fn servers_path(client: &Path, config: &Path, is_shared: bool) -> PathBuf {
    if is_shared { servers_beside(client) } else { private_servers(client, config) }
}

/// A file that no entry names is not started on the word of a client's file that never had it.
fn check_kept(job: &Job<'_>, kept: &Source, front: Option<&Listed<'_>>) -> Result<(), ConfigError> {
    if front.is_some() && !kept.path.exists() {
        let problem = "the project's servers should be here; restore it, or remove deedlog's entry";
        return Err(ConfigError { path: kept.path.clone(), line: None, problem: problem.into() });
    }
    let own = entries(job.client)?;
    let is_listed = |name: &str| own.iter().any(|listed| listed.name == name);
    match entries(kept)?.iter().find(|listed| front.is_none() && !is_listed(listed.name)) {
        Some(stray) => {
            Err(kept.error(&stray.at(), "the client does not have this server; remove it here"))
        }
        None => Ok(()),
    }
}

/// False where its name is another server's.
fn adopt(job: &Job<'_>, listed: &Listed<'_>, kept: &Document, is_shared: bool) -> bool {
    if let Some((_, there)) = kept.find(listed.name) {
        return entry::is_same_server(&there, &listed.entry);
    }
    let mut text = job.client_after.text_of(&listed.list, listed.name).unwrap_or_default();
    if !is_shared {
        text = entry::moved(&text, job.client.dir(), &[]);
    }
    kept.add(USUAL_LIST, listed.name, document::raw(&text));
    true
}

fn add_front(job: &mut Job<'_>, name: &str, agent: &str, digest: &str, is_shared: bool) {
    let mut client = job.file.path.display().to_string();
    let mut launch = job.launcher.private_command();
    if is_shared {
        let project = job.file.project.as_deref().unwrap_or(job.file.dir());
        let relative = job.file.path.strip_prefix(project).unwrap_or(&job.file.path);
        let prefix = if job.file.client.kind == Kind::Editor { WORKSPACE_PREFIX } else { "" };
        client = format!("{prefix}{}", relative.display());
        launch = ("deedlog".to_owned(), Vec::new());
        note_sharing(job);
    }
    let (command, places) = launch;
    let args = ["mcp", "--agent", agent, "--moved-from", &client, "--digest", digest];
    let args = args.into_iter().map(str::to_owned).chain(places).collect();
    job.add_front(&job.main_list(), name, command, args);
}

fn set_digest(job: &Job<'_>, front: &Listed<'_>, digest: &str) {
    let Some(old) = option(&front.entry, "--digest").filter(|old| !old.is_empty()) else { return };
    let Some(entry) = job.client_after.object(&front.list, front.name) else { return };
    let words = ["command", "args"].into_iter().filter_map(|key| entry.array_value(key));
    for arg in words.flat_map(|words| words.elements()) {
        entry::rewrite(&arg, |text| match text.strip_suffix(old) {
            Some(flag @ ("" | "--digest=")) => format!("{flag}{digest}"),
            _ => text.to_owned(),
        });
    }
}

/// What an entry with no paths in it needs of whoever uses it.
fn note_sharing(job: &mut Job<'_>) {
    let servers = servers_beside(&job.file.path);
    let how = if is_ignored(&servers) { " (git ignores it: use `git add --force`)" } else { "" };
    let notes = &mut job.plan.notes;
    notes.push(format!(
        "If you share this file, share {} too{how}. Whoever uses them needs deedlog on their PATH.",
        servers.display()
    ));
    let folders = env::var_os("PATH").unwrap_or_default();
    if !env::split_paths(&folders).any(|folder| folder.join("deedlog").is_file()) {
        let folder = job.launcher.binary.parent().unwrap_or(Path::new("/")).display();
        notes.push(format!(
            "deedlog is not on your PATH. Add {folder} before you start the client."
        ));
    }
    if !job.launcher.config_is_default || !job.launcher.data_is_default {
        notes.push("The entry names no config and no data directory. To use these, set DEEDLOG_CONFIG and DEEDLOG_DATA where the client runs.".into());
    }
}

/// A file that git ignores is one person's, and may hold their credentials.
fn is_ignored(path: &Path) -> bool {
    let mut git = Command::new("git");
    git.args(["-c", "core.fsmonitor=false", "check-ignore", "--quiet", "--"]).arg(path);
    git.current_dir(path.parent().unwrap_or(path)).stdin(Stdio::null()).stderr(Stdio::null());
    git.status().is_ok_and(|status| status.success())
}
