//! Decides which of a client's servers move, and says why each of the others stays.

use serde_json::{Value, json};

use super::job::Job;
use crate::client::{Projects, Restrictions};
use crate::listing::Listed;
use crate::select::reading_of_moved;
use crate::server::{self, Loaded};
use crate::{ConfigError, keys};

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
    let projects = Projects::AllKnown(job.file.project.as_deref().unwrap_or(&usage.folder));
    let restrictions = job.file.restrictions(usage.home.as_deref(), projects);
    let reading = reading_of_moved(&job.file, usage);
    let mut movable = Vec::new();
    for listed in servers {
        let loaded = server::load(job.client, &listed.at(), listed.name, listed.entry, &reading)?;
        let verdict = match loaded {
            Loaded::Off => Err("it is switched off".to_owned()),
            Loaded::Unusable(reason) => Err(reason),
            Loaded::Server(server) if server.oauth.is_some() => {
                Err("its OAuth settings are this client's; see `deedlog login`".to_owned())
            }
            Loaded::Server(_) => check_server(job, &restrictions, servers, listed)
                .and_then(|()| check_front(&restrictions, front, listed)),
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
    if servers.iter().filter(|other| other.name == listed.name).count() > 1 {
        return Err("another entry has the same name".into());
    }
    keys::check_known(listed.entry)?;
    keys::check_read_alike(listed.entry, job.file.client)?;
    if let Some(reason) = restrictions.on(listed.name, listed.entry) {
        return Err(reason.to_owned());
    }
    if restrictions.overridden.contains(listed.name) {
        return Err("the client would start another server of that name in its place".into());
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
