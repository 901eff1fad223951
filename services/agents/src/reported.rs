//! Rows that are told after the fact: one entry each, with no decision.

use deedlog_chain::Seq;
use deedlog_command::{Error, SharedLedger, new_event};
use deedlog_events::call::{self, Class, Outcome};
use deedlog_events::identity::Principal;
use deedlog_events::import::{ActivityImported, ImportedContent};
use deedlog_events::origin::Origin;
use deedlog_events::{Id, encode_content};
use deedlog_gateway::HookedOutcome;
use deedlog_policy::approval::covers_server;
use deedlog_policy::secrets::Masker;
use deedlog_store::{AppendError, NewEvent};

use crate::message::ToldCall;
use crate::session::Session;

const ERROR_CHARS: usize = 1000;
/// How often a batch is sifted again, where another request has brought a part of it meanwhile.
const MAX_ROUNDS: usize = 4;

pub(crate) struct Reported {
    pub(crate) id: Id,
    pub(crate) facts: ActivityImported,
    pub(crate) content: ImportedContent,
}

impl Reported {
    /// A row with an unknown outcome, which is of no server, no tool and no run yet.
    pub(crate) fn new(id: Id, principal: &Principal, origin: Origin, occurred_at: i64) -> Self {
        let grant = &principal.grant;
        let facts = ActivityImported {
            exported: None,
            source_type: "tool_call".parse().expect("a valid id"),
            status: Outcome::Unknown.to_string(),
            occurred_at,
            server: None,
            tool: None,
            agent: Some(principal.agent().to_owned()),
            run_id: None,
            operation: None,
            sensitivity: None,
            duration_ms: None,
            has_secret: false,
            origin: Some(origin),
            class: None,
            team: grant.team(),
            project_id: grant.projects.first().cloned(),
            organization_id: grant.organizations.first().cloned(),
            user: grant.user.clone(),
            traceparent: None,
            never_sent: false,
        };
        Self { id, facts, content: ImportedContent::default() }
    }

    pub(crate) fn of_call(session: &Session, id: Id, call: ToldCall) -> Self {
        let ToldCall { tool, origin, outcome, occurred_us, .. } = call;
        let mut row = Self::new(id, &session.principal, origin, occurred_us);
        row.name(tool.server(), &tool.name, session.gateway.class_of(&tool));
        row.facts.run_id = Some(session.run.clone());
        row.content.paths = tool.paths();
        row.content.folder = Some(tool.folder);
        row.content.arguments = Some(tool.arguments);
        outcome.into_iter().for_each(|outcome| row.end(outcome));
        row
    }

    pub(crate) fn name(&mut self, server: &str, tool: &str, class: Class) {
        self.facts.server = Some(server.to_owned());
        self.facts.tool = Some(tool.to_owned());
        self.facts.class = Some(class);
    }

    pub(crate) fn end(&mut self, outcome: HookedOutcome) {
        self.facts.status = outcome.status.to_string();
        self.facts.duration_ms = outcome.took.map(|took| took.as_millis() as u64);
        self.facts.never_sent = outcome.never_ran;
        self.content.response = outcome.response;
        self.content.error = outcome.error;
    }

    pub(crate) fn is_within(&self, principal: &Principal) -> bool {
        covers_server(&principal.grant, self.facts.server.as_deref().unwrap_or_default())
    }

    pub(crate) fn into_event(self, masker: &Masker) -> NewEvent {
        let Self { id, mut facts, mut content } = self;
        for value in content.arguments.iter_mut().chain(&mut content.response) {
            facts.has_secret |= masker.json(value);
        }
        for text in content.paths.iter_mut().chain(&mut content.folder).chain(&mut content.error) {
            let masked = masker.text(text).into_owned();
            facts.has_secret |= masked != *text;
            *text = masked;
        }
        content.error = content.error.map(|error| error.chars().take(ERROR_CHARS).collect());
        NewEvent {
            content: Some(encode_content(&content)),
            expected_seq: Some(Seq(0)),
            ..new_event(&call::stream(id.as_str()), &facts)
        }
    }
}

/// Appends those of the events that are new: by their ids, or else by their streams. Gives how many rows that were.
pub(crate) async fn append(
    ledger: &SharedLedger,
    principal: &Principal,
    mut events: Vec<NewEvent>,
) -> Result<u64, Error> {
    for _ in 0..MAX_ROUNDS {
        events = only_new(ledger, principal, events)?;
        if events.is_empty() {
            return Ok(0);
        }
        match ledger.append(&principal.name, events.clone()).await {
            Err(AppendError::UnexpectedSeq { .. } | AppendError::Conflict { .. }) => {}
            Err(error) => return Err(error.into()),
            Ok(_) => {
                return Ok(
                    events.iter().filter(|event| call::id_of(&event.stream).is_some()).count()
                        as u64,
                );
            }
        }
    }
    Err(Error::Busy("the same rows are being added by other requests; try again".into()))
}

fn only_new(
    ledger: &SharedLedger,
    principal: &Principal,
    events: Vec<NewEvent>,
) -> Result<Vec<NewEvent>, Error> {
    let mut seen = std::collections::HashSet::new();
    let mut new = Vec::new();
    for event in events {
        let is_known = match &event.id {
            Some(id) => ledger.reader().find(&principal.name, id)?.is_some(),
            None => !ledger.reader().stream(&event.stream, Seq(1), 1)?.is_empty(),
        };
        if !is_known && seen.insert(event.id.clone().unwrap_or_else(|| event.stream.clone())) {
            new.push(event);
        }
    }
    Ok(new)
}
