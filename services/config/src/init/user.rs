//! `init` on a user's file. Its servers move into deedlog's config, marked as this client's.

use std::path::Path;

use serde_json::{Value, json};

use super::admit::{self, Front};
use super::job::Job;
use super::launcher::{agent_of, is_on};
use super::{document, entry};
use crate::journal::{Move, Owner};
use crate::listing::{Listed, entries};
use crate::recipes::Recipes;
use crate::server::Origin;
use crate::{BUILT_IN_SERVER, ConfigError};

pub(super) fn plan(
    job: &mut Job<'_>,
    ours: &[Listed<'_>],
    servers: &[Listed<'_>],
) -> Result<(), ConfigError> {
    let is_usable = |it: &&Listed<'_>| is_on(&it.entry) && job.launcher.has_our_config(&it.entry);
    if let Some(other) = ours.iter().find(|it| !is_usable(it)) {
        let problem = "this entry for deedlog is switched off, or uses another config; remove it, or name its config with --config";
        return Err(job.client.error(&other.at(), problem));
    }
    let existing = ours.first();
    let agent = existing.map_or_else(|| new_agent(job), |it| agent_of(&it.entry));
    let list = existing.map_or_else(|| job.main_list(), |it| it.list.clone());
    let name = match existing {
        Some(existing) => existing.name.to_owned(),
        None => job.client_after.free_name(BUILT_IN_SERVER, "gateway"),
    };
    let front = Front { name: &name, entry: existing.map(|it| &it.entry) };
    let movable = admit::movable(job, &front, servers)?;
    if existing.is_some() && movable.is_empty() {
        return job.plan.change_private(job.config, job.config_after.to_string());
    }

    let moves: Vec<Move> = movable.iter().map(|listed| adopt(job, listed, &agent)).collect();
    if existing.is_none() {
        let (command, places) = job.launcher.private_command();
        let args = ["mcp".into(), "--agent".into(), agent.clone()].into_iter().chain(places);
        job.add_front(&list, &name, command, args.collect());
        note_open_servers(job)?;
    }
    job.provide_for(&list, &name, &movable);
    for moved in &moves {
        job.client_after.remove(&moved.list(), &moved.name);
        job.plan.move_to(&moved.name, &moved.to);
    }
    // The new entry names the config, so there must be one.
    job.config_after.ensure_list();
    let owner = Owner { file: job.file.path.clone(), agent, project: None };
    let added = existing.is_none().then_some(name);
    job.journal.note(job.client, job.client_after.to_string(), owner, added, moves)?;
    job.write_config_and_client()
}

/// Files of two unknown clients may have one name, but must not get each other's servers.
fn new_agent(job: &Job<'_>) -> String {
    if let Some(agent) = &job.launcher.agent {
        return agent.to_string();
    }
    let usual = job.file.agent();
    let is_free = |agent: &String| {
        let mut users = job.journal.user_files_of(agent);
        users.all(|other| other.path == job.file.path || other.is_known() && job.file.is_known())
    };
    let numbered = (2..).map(|number| format!("{usual}-{number}"));
    [usual.clone()].into_iter().chain(numbered).find(is_free).expect("the numbers do not run out")
}

/// Adds a client's entry to deedlog's config, unless the same server was moved there already.
fn adopt(job: &Job<'_>, listed: &Listed<'_>, agent: &str) -> Move {
    let Listed { ref list, name, .. } = *listed;
    let project = listed.project();
    let suffix = project.and_then(Path::file_name).map_or(agent.into(), |it| it.to_string_lossy());
    let config = &job.config_after;
    let text = job.client_after.text_of(list, name).unwrap_or_default();
    let mut added =
        Vec::from_iter(Recipes::suiting(&listed.entry).map(|it| ("recipes", json!(it))));
    if listed.entry["command"].as_str().is_some_and(|command| !command.is_empty()) {
        added.push(("inherit_env", true.into()));
    }
    let value_of = |text: &str| document::parse(text).and_then(|it| it.to_serde_value());
    let wanted = value_of(&entry::moved(&text, job.client.dir(), &added)).unwrap_or_default();
    let twin = [name.to_owned(), format!("{name}-{suffix}")].into_iter().find(|name| {
        let there = config.find(name).map(|(_, there)| there).unwrap_or_default();
        there["moved_from"].is_array() && entry::is_same_server(&there, &wanted)
    });
    let to = twin.clone().unwrap_or_else(|| config.free_name(name, &suffix));
    let renamed = (to != name).then(|| name.to_owned());
    let origin = json!(Origin {
        agent: agent.into(),
        file: job.file.path.clone(),
        name: renamed,
        project: project.map(Path::to_owned)
    });
    let placed = if twin.is_some() {
        config.edit_origins(&to, |origins| {
            origins.retain(|other| *other != origin);
            origins.push(origin);
        });
        job.journal.move_to(&to).and_then(|earlier| earlier.placed.clone())
    } else {
        added.push(("moved_from", Value::Array(vec![origin])));
        let moved = entry::moved(&text, job.client.dir(), &added);
        config.add(config.main_list(), &to, document::raw(&moved));
        value_of(&moved)
    };
    let list = list.iter().map(|key| key.to_string()).collect();
    Move { list, name: name.to_owned(), text, to, placed }
}

/// The servers that the owner wrote into the config are for every agent.
fn note_open_servers(job: &mut Job<'_>) -> Result<(), ConfigError> {
    let is_open = |it: &&Listed<'_>| {
        it.entry["moved_from"].is_null()
            && is_on(&it.entry)
            && job.journal.move_to(it.name).is_none()
    };
    let listed = entries(job.config)?;
    let names: Vec<&str> = listed.iter().filter(is_open).map(|it| it.name).collect();
    if !names.is_empty() {
        let names = names.join(", ");
        job.plan.notes.push(format!(
            "The client also gets the servers that you wrote into deedlog's config: {names}."
        ));
    }
    Ok(())
}
