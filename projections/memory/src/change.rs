//! `correct_memory` and `forget_memory`. Each makes a new revision, and loses none.

use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_command::{Caller, Error};
use deedlog_events::Id;
use deedlog_events::memory::*;
use deedlog_proto::{CorrectMemoryRequest, ForgetMemoryRequest, MemoryDecision};

use super::index::Keys;
use super::input;
use super::reader::MemoryReader;
use crate::Memory;
use crate::caller::MemoryCaller;
use crate::command::{Draft, Locking, Repeat};
use crate::states::{changed, waiting_correction};

impl Memory {
    pub async fn correct(
        self: &Arc<Self>,
        caller: &Caller,
        request: CorrectMemoryRequest,
    ) -> Result<MemoryDecision, Error> {
        let caller = MemoryCaller::new(caller, request.identity)?;
        let id = input::required_id("memory_id", &request.memory_id)?;
        let texts = input::texts(&request.title, Some(&request.canonical_text), &request.reason)?;
        self.run_command(
            caller,
            Repeat {
                command: Command::CorrectMemory,
                idempotency_key: &request.idempotency_key,
                about: Some(id.clone()),
                text: texts.text.clone(),
            },
            Locking::Changing,
            move |reader, rules| {
                let state = reader.find(&id)?.state;
                if state.status != Status::Active {
                    return Err(Error::Stale(format!(
                        "{id} is {}, and only an active memory can be corrected",
                        state.status
                    )));
                }
                input::check_revision(&state, request.expected_revision)?;
                let keys = Keys::of(&state.scope, &texts.text, false);
                let contradicted = reader.contradicted(&keys, &state.scope, &[], Some(&id))?;
                let inputs = Inputs {
                    has_secret: input::has_secret(&texts),
                    contradicts: !contradicted.is_empty(),
                    ..reader.caller.inputs(&state.scope)
                };
                let facts = reader.caller.decided(Command::CorrectMemory, Some(&id), rules, inputs);
                let mut texts = texts.clone();
                input::retitle(&mut texts, &reader.texts(state.text)?.unwrap_or_default());
                let next = match facts.outcome {
                    Outcome::Rejected => return Ok(Draft::bare(facts)),
                    _ if reader.twin(&keys, &state.scope, &id)?.is_some() => {
                        return Ok(Draft::duplicate(facts));
                    }
                    Outcome::Committed => State {
                        text: Seq(0),
                        ..changed(&state, Operation::Correct, Status::Active)
                    },
                    // The memory stands as it is while its correction waits.
                    waits => waiting_correction(&state, contradicted, waits),
                };
                Ok(vec![Draft::adding(facts, next, texts)])
            },
        )
        .await
    }

    pub async fn forget(
        self: &Arc<Self>,
        caller: &Caller,
        request: ForgetMemoryRequest,
    ) -> Result<MemoryDecision, Error> {
        let caller =
            MemoryCaller::for_class(caller, request.identity, Command::ForgetMemory.class())?;
        let id = input::required_id("memory_id", &request.memory_id)?;
        let texts = input::texts("", None, &request.reason)?;
        self.run_command(
            caller,
            Repeat {
                command: Command::ForgetMemory,
                idempotency_key: &request.idempotency_key,
                about: Some(id.clone()),
                text: String::new(),
            },
            Locking::Changing,
            move |reader, rules| {
                let state = reader.find(&id)?.state;
                input::check_revision(&state, request.expected_revision)?;
                Ok(
                    match reader.may_change(Command::ForgetMemory, &id, &state.scope, &texts, rules)
                    {
                        Err(rejection) => Draft::bare(*rejection),
                        Ok(facts) => {
                            let changes = (state.status != Status::Forgotten)
                                .then(|| changed(&state, Operation::Forget, Status::Forgotten));
                            vec![Draft {
                                facts: MemoryEvent {
                                    outcome: Outcome::Forgotten,
                                    changes: changes.into_iter().collect(),
                                    ..facts
                                },
                                texts: Some(texts.clone()),
                            }]
                        }
                    },
                )
            },
        )
        .await
    }
}

impl MemoryReader<'_> {
    /// For a command that needs no confirmation itself: its event so far, or else its rejection.
    pub(crate) fn may_change(
        &self,
        command: Command,
        id: &Id,
        scope: &MemoryScope,
        texts: &Texts,
        rules: Seq,
    ) -> Result<MemoryEvent, Box<MemoryEvent>> {
        let inputs = Inputs { has_secret: input::has_secret(texts), ..self.caller.inputs(scope) };
        let facts = self.caller.decided(command, Some(id), rules, inputs);
        match facts.outcome {
            Outcome::Rejected | Outcome::ReviewRequired => {
                Err(Box::new(MemoryEvent { outcome: Outcome::Rejected, ..facts }))
            }
            _ => Ok(MemoryEvent { reasons: Vec::new(), ..facts }),
        }
    }
}
