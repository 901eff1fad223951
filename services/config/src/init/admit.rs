//! Decides which of a client's servers move, and says why each of the others stays.

use serde_json::{Value, json};

use super::job::Job;
use crate::client::{Projects, Restrictions};
use crate::listing::{Listed, names, servers_beside};
use crate::select::reading_of_moved;
use crate::server::{self, Loaded};
use crate::source::{Source, is_toml};
use crate::{ConfigError, keys};

const HIDES_ANOTHER: &str = "the client would start another server of that name in its place";

/// The client's entry for deedlog, which may be yet to be written.
pub(super) struct Front<'a> {
    pub(super) name: &'a str,
    pub(super) entry: Option<&'a Value>,
}

/// Those of `servers` that can move. The others go into the plan, with their reasons.
pub(super) fn movable<'a, 'b>(
    job: &mut Job<'_>,
    front: &Front<'_>,
    servers: &'a [Listed<'b>],
) -> Result<Vec<&'a Listed<'b>>, ConfigError> {
    let usage = &job.launcher.usage;
    let home = usage.home.as_deref();
    let projects = Projects::AllKnown(job.file.project.as_deref().unwrap_or(&usage.folder));
    let everywhere = job.file.restrictions(home, projects);
    let reading = reading_of_moved(&job.file, usage);
    let mut movable = Vec::new();
    for listed in servers {
        let in_project =
            listed.project().map(|it| job.file.restrictions(home, Projects::Around(it)));
        let restrictions = in_project.as_ref().unwrap_or(&everywhere);
        let loaded = match server::load(listed, &reading) {
            // Codex has settings of its own under `tools`.
            Err(error) if is_toml(&error.path) => Loaded::Unusable(error.problem),
            loaded => loaded?,
        };
        let verdict = match loaded {
            Loaded::Off => Err("it is switched off".to_owned()),
            Loaded::Unusable(reason) => Err(reason),
            Loaded::Server(server) if server.oauth.is_some() => {
                Err("its OAuth settings are this client's; see `deedlog login`".to_owned())
            }
            Loaded::Server(_) => check_server(job, restrictions, servers, listed)
                .and_then(|()| check_hides_none(job, listed, &movable))
                .and_then(|()| check_front(restrictions, front, listed)),
        };
        match verdict {
            Ok(()) => movable.push(listed),
            Err(reason) => job.plan.stay(listed.name, &reason),
        }
    }
    Ok(movable)
}

fn check_server(
    job: &Job<'_>,
    restrictions: &Restrictions,
    servers: &[Listed<'_>],
    listed: &Listed<'_>,
) -> Result<(), String> {
    if servers
        .iter()
        .filter(|other| (other.name, other.project()) == (listed.name, listed.project()))
        .count()
        > 1
    {
        return Err("another entry has the same name".into());
    }
    if listed.project().is_none() && !job.file.client.reads(&listed.list) {
        return Err(format!("{} does not read {:?}", job.file.client.name, listed.list.join(".")));
    }
    keys::check_known(&listed.entry)?;
    keys::check_read_alike(&listed.entry, job.file.client)?;
    if let Some(reason) = restrictions.on(listed.name, &listed.entry) {
        return Err(reason.to_owned());
    }
    if restrictions.overridden.contains(listed.name) {
        return Err(HIDES_ANOTHER.into());
    }
    Ok(())
}

/// A server that is set for one project wins over the project's and the user's of that name.
fn check_hides_none(
    job: &Job<'_>,
    listed: &Listed<'_>,
    moving: &[&Listed<'_>],
) -> Result<(), String> {
    let Some(project) = listed.project() else { return Ok(()) };
    let shared = project.join(".mcp.json");
    let files = [servers_beside(&shared), shared].map(|path| Source::read(&path));
    let has_it = |file: &Source| names(&file.path, &file.root).iter().any(|it| it == listed.name);
    let users_moves = moving.iter().any(|it| it.name == listed.name && it.project().is_none());
    if files.iter().flatten().any(has_it) || has_it(job.client) && !users_moves {
        return Err(HIDES_ANOTHER.into());
    }
    Ok(())
}

/// A moved server gets what the client allows deedlog's entry.
fn check_front(
    restrictions: &Restrictions,
    front: &Front<'_>,
    listed: &Listed<'_>,
) -> Result<(), String> {
    let planned = json!({ "command": "deedlog" });
    let entry = front.entry.unwrap_or(&planned);
    if let Some(reason) = restrictions.on_start(front.name, entry) {
        return Err(format!("the client would not start deedlog as it is: {reason}"));
    }
    if entry["trust"] == true && listed.entry["trust"] != true {
        return Err("the client asks before its calls, and not before deedlog's".into());
    }
    Ok(())
}
