//! Gives a client's file its servers back.

use std::path::Path;

use serde_json::{Value, json};

use super::document::{self, Document};
use super::launcher::option;
use super::plan::Plan;
use super::{open, project};
use crate::journal::{Journal, Move, Record};
use crate::listing::{Listed, entries};
use crate::project::digest;
use crate::source::Source;
use crate::{ConfigError, Usage};

/// Plans to give `client` its servers back. What was edited since, in any file, is kept.
pub fn plan_revert(client: &Path, config: &Path) -> Result<Plan, ConfigError> {
    let (client, config) = open(client, config, &Usage::here())?;
    let mut journal = Journal::read(&config.path)?;
    let record = journal.take(&client.path);
    let mut client_after = Document::new(&client)?;
    client_after.remember(record.iter().flat_map(|record| record.versions_of(&client)).collect());
    let config_after = Document::new(&config)?;
    let mut plan = Plan::default();

    let mut original = record.as_ref().and_then(|record| record.original_for(&client.text));
    let mut kept = None;
    if let Some(front) = entries(&client)?.iter().find(|it| project::is_front(it)) {
        let path = project::servers_path(&client.path, &config.path, project::is_shared(front));
        let servers = match original {
            Some(_) => Source::read_or_empty(&path)?,
            None => Source::read(&path)?,
        };
        if path.exists() && option(&front.entry, "--digest") != Some(&digest(&servers)) {
            original = None;
        }
        give_back_project(&mut plan, &client_after, front, &servers)?;
        kept = Some(servers);
    }
    if let Some(record) = &record {
        for moved in &record.moves {
            let name = give_back(&client_after, &moved.list(), &moved.name, &moved.text);
            plan.move_to(&moved.to, &name);
            withdraw(&mut plan, &config_after, &journal, record, moved);
        }
        if let Some(name) = &record.added
            && let Some((list, _)) = client_after.find(name)
        {
            client_after.remove(list, name);
        }
    }

    match original {
        Some(bytes) => plan.restore(&client, bytes)?,
        None => plan.change(&client, client_after.to_string())?,
    }
    if let Some(kept) = kept.filter(|kept| kept.path.exists()) {
        plan.delete(&kept);
    }
    plan.change_private(&config, config_after.to_string())?;
    if record.is_some() {
        plan.keep(&journal);
    }
    Ok(plan)
}

/// It needs no journal, so it works for whoever has the project's files.
fn give_back_project(
    plan: &mut Plan,
    client: &Document,
    front: &Listed<'_>,
    servers: &Source,
) -> Result<(), ConfigError> {
    let document = Document::new(servers)?;
    for listed in entries(servers)? {
        let text = document.text_of(&listed.list, listed.name).unwrap_or_default();
        plan.move_to(listed.name, &give_back(client, &front.list, listed.name, &text));
    }
    client.remove(&front.list, front.name);
    Ok(())
}

/// Gives the name that the server has in the client's file.
fn give_back(client: &Document, list: &[&str], name: &str, text: &str) -> String {
    let name = match client.text_of(list, name) {
        Some(there) if there != text => client.free_name(name, "restored"),
        _ => name.to_owned(),
    };
    if client.count(list, &name) == 0 {
        client.add(list, &name, document::raw(text));
    }
    name
}

/// Takes a server out of deedlog's config, unless it is still wanted there.
fn withdraw(plan: &mut Plan, config: &Document, journal: &Journal, record: &Record, moved: &Move) {
    let Some((list, now)) = config.find(&moved.to) else { return };
    match &moved.placed {
        None => plan.stay(&moved.to, "it was there before"),
        Some(_) if journal.move_to(&moved.to).is_some() => {
            if let Some(owner) = &record.owner {
                let file = json!(owner.file);
                config.edit_origins(&moved.to, |origins| origins.retain(|it| it["file"] != file));
            }
            plan.stay(&moved.to, "another client uses it");
        }
        Some(placed) if without_origins(&now) == without_origins(placed) => {
            config.remove(list, &moved.to);
        }
        Some(_) => plan.stay(&moved.to, "it was edited there; the client has it as it was before"),
    }
}

fn without_origins(entry: &Value) -> Value {
    let mut entry = entry.clone();
    if let Some(members) = entry.as_object_mut() {
        members.remove("moved_from");
    }
    entry
}
