//! The append path: what is checked of a caller's events before the store has them.

use std::collections::HashSet;

use deedlog_activity::view::row_at;
use deedlog_audit::erasure::lookup;
use deedlog_chain::{Seq, facts};
use deedlog_command::{Caller, Error, Route, require, require_gateway};
use deedlog_events::call::{self, IntentDecided, ToolCompleted};
use deedlog_events::identity::Principal;
use deedlog_events::rules::BUILT_IN_SERVER;
use deedlog_events::undo::ToolInverse;
use deedlog_events::{Author, Facts};
use deedlog_policy::access::{Action, is_confined, within};
use deedlog_policy::approval::covers_server;
use deedlog_proto as proto;
use deedlog_proto::new_event::Facts as SentFacts;
use deedlog_proto::{AppendRequest, AppendResponse};
use deedlog_store::{NewEvent, Position};

use super::Entries;

impl Entries {
    /// Appends all of the events or none, and returns once they are synced.
    pub async fn append(
        &self,
        caller: &Caller,
        request: AppendRequest,
    ) -> Result<AppendResponse, Error> {
        let events =
            request.events.into_iter().zip(1..).map(|(event, number)| parse(event, number));
        let positions = self.append_events(caller, events.collect::<Result<_, _>>()?).await?;
        let message = |at: Position| proto::Position {
            seq: at.seq.0,
            hash: at.hash.0.to_vec().into(),
            id: at.id,
            repeated: at.repeated,
        };
        Ok(AppendResponse { positions: positions.into_iter().map(message).collect() })
    }

    /// A gateway records its callers' calls under their names, whatever their roles.
    pub fn require_publisher(caller: &Caller) -> Result<(), Error> {
        if caller.is_relayed() { Ok(()) } else { require(caller, Action::Publish) }
    }

    pub(super) async fn append_events(
        &self,
        caller: &Caller,
        mut events: Vec<NewEvent>,
    ) -> Result<Vec<Position>, Error> {
        Self::require_publisher(caller)?;
        if caller.route == Route::GatewayNode {
            self.check_from_gateway_node(caller, &events)?;
        }
        self.check_events(caller, &mut events)?;
        self.controls.check_decisions(&caller.name, &events)?;

        // An outcome may come after its call was given up and erased. It keeps its facts, and no content.
        let late = lookup::late_outcomes(self.ledger.reader(), &events)?;
        // No erasure may come between the look at a call and the append.
        let _erasure_guard = if late.is_empty() { None } else { Some(self.erasure.lock().await) };
        for index in late {
            if lookup::was_call_erased(self.ledger.reader(), &events[index].stream)? {
                events[index].content = None;
            }
        }
        Ok(self.ledger.append(&caller.name, events).await?)
    }

    /// It also sets each decision's `expected_seq`, so that the store admits only one.
    fn check_events(&self, caller: &Caller, events: &mut [NewEvent]) -> Result<(), Error> {
        // The calls that this very batch opens, and which are therefore the caller's.
        let mut opened = HashSet::new();
        for (event, number) in events.iter_mut().zip(1..) {
            let about = |problem: &str| format!("event {number}: {problem}");
            let author = deedlog_events::check(
                &event.kind,
                &event.stream,
                &event.facts,
                event.content.as_deref(),
            );
            match author.map_err(|problem| Error::Invalid(about(&problem)))? {
                Author::Node => {
                    return Err(Error::Denied(about(
                        "only the node itself writes events of this kind",
                    )));
                }
                Author::Gateway => require_gateway(caller)?,
                Author::Publisher => {}
            }

            let is_decision = event.kind == IntentDecided::KIND;
            let continues_call = if is_decision {
                self.is_later_decision(event)?
            } else {
                event.kind == ToolCompleted::KIND
            };
            if caller.is_relayed() {
                continue;
            }
            if is_decision {
                check_scopes(caller, &event.facts)
                    .map_err(|problem| Error::Denied(about(problem)))?;
            }
            if is_decision && !continues_call {
                opened.insert(&*event.stream);
            } else if continues_call
                && !opened.contains(&*event.stream)
                && self.is_anothers(&event.stream, caller)?
            {
                return Err(Error::Denied(about("this call is another publisher's")));
            }
        }
        Ok(())
    }

    /// Unless it was held, a call has one decision. A second must use the answer that it was given.
    fn is_later_decision(&self, event: &mut NewEvent) -> Result<bool, Error> {
        match IntentDecided::held_or_answered(&event.facts) {
            Some(second) if second.answer.is_some() => {
                self.approvals.check_use(event, &second).map(|()| true)
            }
            _ => Ok(*event.expected_seq.get_or_insert(Seq(0)) != Seq(0)),
        }
    }

    /// Through a gateway node a caller's own calls are finished and no other's, even after its key
    /// has lapsed; but then nothing else is appended.
    fn check_from_gateway_node(&self, caller: &Caller, events: &[NewEvent]) -> Result<(), Error> {
        let lapse = self.keys.lapse_of(caller);
        for event in events {
            let ends_call = [ToolCompleted::KIND, ToolInverse::KIND].contains(&event.kind.as_str());
            if let Some(lapse) = lapse
                && !ends_call
            {
                return Err(Error::Denied(lapse.to_string()));
            }
            if self.is_anothers(&event.stream, caller)? {
                return Err(Error::Denied("this call is another caller's".into()));
            }
        }
        Ok(())
    }

    fn is_anothers(&self, stream: &str, caller: &Principal) -> Result<bool, Error> {
        let Some(id) = call::id_of(stream) else { return Ok(false) };
        let ledger = self.ledger.reader();
        Ok(row_at(ledger, id, ledger.head())?.is_some_and(|row| row.actor != caller.name))
    }
}

fn parse(event: proto::NewEvent, number: usize) -> Result<NewEvent, Error> {
    let facts = match event.facts {
        Some(SentFacts::FactsJson(json)) if !json.is_empty() => {
            let invalid = |error| Error::Invalid(format!("event {number}: {error}"));
            facts::from_json(&json).map_err(invalid)?.into()
        }
        Some(SentFacts::FactsMsgpack(bytes)) => bytes,
        Some(SentFacts::FactsJson(_)) | None => Default::default(),
    };
    Ok(NewEvent {
        id: Some(event.id).filter(|id| !id.is_empty()),
        kind: event.kind,
        stream: event.stream,
        facts,
        content: Some(event.content).filter(|content| !content.is_empty()),
        expected_seq: event.expected_seq.map(Seq),
    })
}

/// A key with scopes records no call that names a server, a project or an organization outside them.
fn check_scopes(caller: &Principal, facts: &[u8]) -> Result<(), &'static str> {
    let grant = &caller.grant;
    let decided = is_confined(grant).then(|| facts::decode::<IntentDecided>(facts).ok());
    let Some(decided) = decided.flatten() else { return Ok(()) };
    let is_within =
        decided.server.is_none_or(|it| it == BUILT_IN_SERVER || covers_server(grant, &it))
            && decided.project_id.is_none_or(|id| within(&grant.projects, &id))
            && decided.organization_id.is_none_or(|id| within(&grant.organizations, &id));
    is_within
        .then_some(())
        .ok_or("its server, project or organization is outside this key's scopes")
}
