//! A part of a run, from its client's transcript.

use std::collections::BTreeMap;
use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_command::{Blocking, Caller, Error};
use deedlog_events::call::Outcome;
use deedlog_events::origin::Source;
use deedlog_events::session::RunPrompted;
use deedlog_events::{Facts, Id};
use deedlog_gateway::HookedOutcome;
use deedlog_proto::{AgentCall, AgentPrompt, ImportActivityResponse, ImportSessionRequest};
use deedlog_store::{Detail, NewEvent};
use rayon::prelude::*;

use crate::message::{ToldCall, check_count};
use crate::reported::{self, Reported};
use crate::session::{Session, numbered};
use crate::{Agents, failed};

/// A hook hears a prompt within this time of when the transcript has it.
const SAME_PROMPT_US: u64 = 3_000_000;

/// What a transcript's call adds to the record.
enum Addition {
    Row(NewEvent),
    /// To a row that had none.
    Outcome(Id, HookedOutcome),
    Nothing,
}

impl Agents {
    pub async fn import(
        &self,
        caller: &Caller,
        request: ImportSessionRequest,
    ) -> Result<ImportActivityResponse, Error> {
        let ImportSessionRequest { session, prompts, calls } = request;
        let session = Arc::new(self.session(caller, session, "")?);
        check_count(prompts.len() + calls.len())?;
        let offered = calls.len() as u64;
        let times =
            prompts.iter().map(|it| it.occurred_at).chain(calls.iter().map(|it| it.occurred_at));
        let start = times.min().map(|first| session.start_event(first)).transpose()?.flatten();
        let sorted = session.blocking(|session| {
            let prompts = session
                .without_heard(prompts)?
                .into_iter()
                .map(|prompt| session.imported_prompt(prompt));
            let calls = calls.into_par_iter().map(|call| session.addition(call));
            Ok((prompts.collect::<Result<Vec<_>, _>>()?, calls.collect::<Result<Vec<_>, _>>()?))
        });
        let (prompts, additions) = sorted.await?;
        let mut events: Vec<NewEvent> = start.into_iter().chain(prompts).collect();
        let mut outcomes = BTreeMap::new();
        for addition in additions {
            match addition {
                Addition::Row(event) => events.push(event),
                Addition::Outcome(id, outcome) => drop(outcomes.insert(id, outcome)),
                Addition::Nothing => {}
            }
        }
        let imported = reported::append(&session.ledger, &session.principal, events).await?;
        session
            .gateway
            .end_hooked(&session.caller(), outcomes.into_iter().collect())
            .await
            .map_err(failed)?;
        Ok(ImportActivityResponse { imported, duplicates: offered - imported })
    }
}

impl Session {
    /// A prompt with no id is known by its text. Where either side has kept that back, its time must do.
    fn without_heard(&self, mut prompts: Vec<AgentPrompt>) -> Result<Vec<AgentPrompt>, Error> {
        if prompts.iter().all(|prompt| !prompt.id.is_empty()) {
            return Ok(prompts);
        }
        let is_near = |one: i64, other: i64| one.abs_diff(other) < SAME_PROMPT_US;
        let mut heard = Vec::new();
        for seq in self.ledger.reader().stream(&self.stream(), Seq(1), usize::MAX)? {
            let entry = self.ledger.reader().get(seq, Detail::Content)?;
            let as_it_came = RunPrompted::of(&entry.record)
                .filter(|it| is_near(it.occurred_at, entry.record.time_us));
            heard.extend(as_it_came.map(|it| (it.occurred_at, entry.content.bytes().is_some())));
        }
        prompts.retain(|prompt| {
            let may_be_it = |&(time_us, has_text): &(i64, bool)| {
                has_text != prompt.text.is_some() && is_near(time_us, prompt.occurred_at)
            };
            !prompt.id.is_empty() || !heard.iter().any(may_be_it)
        });
        Ok(prompts)
    }

    fn imported_prompt(&self, prompt: AgentPrompt) -> Result<NewEvent, Error> {
        let id = numbered(&self.prompt_key(&prompt)?, prompt.occurrence)?;
        Ok(NewEvent { id: Some(id.into()), ..self.prompt_event(prompt.text, prompt.occurred_at) })
    }

    fn addition(&self, call: AgentCall) -> Result<Addition, Error> {
        let call = ToldCall::new(self, call, Source::Transcript)?;
        let id = numbered(&call.key, call.occurrence)?;
        if let Some(known) = self.attempt(id.as_str())? {
            // A running call's own hook will tell of its end.
            let lacks_outcome = known.row.awaits_outcome() && !known.is_running();
            let outcome =
                call.outcome.filter(|outcome| lacks_outcome && outcome.status != Outcome::Unknown);
            return outcome.map_or(Ok(Addition::Nothing), |outcome| {
                Ok(Addition::Outcome(known.id()?, outcome))
            });
        } else if call.tool.is_for_gateway() {
            return Ok(Addition::Nothing);
        }
        let row = Reported::of_call(self, id, call);
        if !row.is_within(&self.principal) {
            let server = row.facts.server.unwrap_or_default();
            return Err(Error::Denied(format!("the server {server} is outside this key's scopes")));
        }
        Ok(Addition::Row(row.into_event(self.gateway.masker())))
    }
}
