//! One caller's run of a coding agent, and the ids of what it holds.
//!
//! A call's id is made of three parts: of its run, of the call, and a count. So the ledger's index of
//! streams finds all calls of a run, or all that look alike, and a transcript gives the ids that the
//! hooks gave. The parts are keyed digests, and confirm no guess about content.

use std::sync::Arc;

use deedlog_command::{Caller, Error, SharedLedger, require};
use deedlog_events::Id;
use deedlog_events::identity::Principal;
use deedlog_events::origin::Client;
use deedlog_gateway::Gateway;
use deedlog_policy::access::Action;
use deedlog_proto::AgentSession;

use crate::Agents;

const RUN_CHARS: usize = 10;
const CALL_CHARS: usize = 12;
const COUNT_CHARS: usize = 4;
/// Of calls that look alike, in one run.
pub(crate) const MAX_ALIKE: u32 = 1 << (5 * COUNT_CHARS);
/// Crockford's, as in a ULID.
const DIGITS: &[u8; 32] = b"0123456789ABCDEFGHJKMNPQRSTVWXYZ";
pub(crate) const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone)]
pub(crate) struct Session {
    pub(crate) ledger: SharedLedger,
    pub(crate) gateway: Arc<Gateway>,
    pub(crate) principal: Arc<Principal>,
    /// Reaches the node as the principal's gateway.
    pub(crate) node: deedlog_client::Client,
    pub(crate) client: Client,
    pub(crate) run: Id,
    pub(crate) folder: String,
    pub(crate) workspace: String,
    pub(crate) project: Option<Id>,
    digest: String,
}

impl Agents {
    pub(crate) fn session(
        &self,
        caller: &Caller,
        given: Option<AgentSession>,
        config: &str,
    ) -> Result<Session, Error> {
        require(caller, Action::ReportAgents)?;
        let AgentSession { client, id, folder, workspace, project } = given.unwrap_or_default();
        let client = Error::parse("session.client", &client)?;
        let run = Id::lossy(&id).ok_or_else(|| Error::Invalid("session.id is required".into()))?;
        if folder.len().max(workspace.len()) > MAX_PATH_BYTES {
            return Err(Error::Invalid(format!("a folder takes at most {MAX_PATH_BYTES} bytes")));
        }
        let ledger = self.node.ledger.clone();
        ledger.require_leader()?;
        Ok(Session {
            digest: ledger.keyed_id([
                "run",
                caller.agent(),
                caller.grant.team().as_str(),
                run.as_str(),
            ])?,
            gateway: self.deciders.for_config(caller, config)?,
            principal: Arc::clone(&caller.principal),
            node: self.client.acting_for(caller),
            project: project.parse().ok(),
            ledger,
            client,
            run,
            folder,
            workspace,
        })
    }
}

impl Session {
    pub(crate) fn caller(&self) -> deedlog_gateway::Caller {
        deedlog_gateway::Caller::new(Principal::clone(&self.principal), self.node.clone(), None)
    }

    /// Of its start and its prompts.
    pub(crate) fn stream(&self) -> String {
        format!("ledger/runs/{}", self.digest)
    }

    /// What the id of each of its calls begins with.
    pub(crate) fn prefix(&self) -> &str {
        tail(&self.digest, RUN_CHARS)
    }

    /// What the ids of the calls or prompts that look alike begin with.
    pub(crate) fn key<'a>(
        &'a self,
        likeness: impl IntoIterator<Item = &'a str>,
    ) -> Result<String, Error> {
        let digest = self.ledger.keyed_id([self.digest.as_str()].into_iter().chain(likeness))?;
        Ok([self.prefix(), tail(&digest, CALL_CHARS)].concat())
    }
}

/// The id of the one that comes after `count` others with this key.
pub(crate) fn numbered(key: &str, count: u32) -> Result<Id, Error> {
    if count >= MAX_ALIKE {
        return Err(Error::Invalid(format!(
            "a run holds at most {MAX_ALIKE} calls that look alike"
        )));
    }
    let digits = (0..COUNT_CHARS)
        .rev()
        .map(|place| char::from(DIGITS[(count >> (5 * place)) as usize % 32]));
    Error::parse("id", &key.chars().chain(digits).collect::<String>())
}

/// How many came before the one with this id.
pub(crate) fn count_of(id: &str) -> u32 {
    let value =
        |digit: u8| DIGITS.iter().position(|known| *known == digit).unwrap_or_default() as u32;
    tail(id, COUNT_CHARS).bytes().fold(0, |count, digit| count * 32 + value(digit))
}

pub(crate) fn key_of(id: &str) -> &str {
    &id[..id.len().saturating_sub(COUNT_CHARS)]
}

fn tail(id: &str, chars: usize) -> &str {
    &id[id.len().saturating_sub(chars)..]
}
