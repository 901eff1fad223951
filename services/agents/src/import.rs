//! A part of a run, from its client's transcript.

use std::collections::BTreeMap;
use std::sync::Arc;

use deedlog_command::{Blocking, Caller, Error};
use deedlog_events::Id;
use deedlog_events::call::Outcome;
use deedlog_events::origin::Source;
use deedlog_gateway::HookedOutcome;
use deedlog_proto::{AgentCall, AgentPrompt, ImportActivityResponse, ImportSessionRequest};
use deedlog_store::NewEvent;
use rayon::prelude::*;

use crate::message::{ToldCall, check_count};
use crate::reported::{self, Reported};
use crate::session::{Session, numbered};
use crate::{Agents, failed};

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
            let prompts = prompts.into_iter().map(|prompt| session.imported_prompt(prompt));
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
