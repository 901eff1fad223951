//! `correct_memory`, `undo_memory` and `forget_memory`. Each makes a new revision, and loses none.

use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_command::{Caller, Error};
use deedlog_events::Id;
use deedlog_events::memory::*;
use deedlog_proto::{CorrectMemoryRequest, ForgetMemoryRequest, MemoryDecision, UndoMemoryRequest};

use super::index::Keys;
use super::input;
use super::reader::MemoryReader;
use crate::caller::MemoryCaller;
use crate::command::{Draft, Locking, Repeat};
use crate::states::{changed, first_state, followed, superseded};
use crate::{Memory, view};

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
                } else if let Some(expected) =
                    request.expected_revision.filter(|expected| *expected != state.revision)
                {
                    return Err(Error::Stale(format!(
                        "expected_revision is {expected}, but {id} is at revision {}",
                        state.revision
                    )));
                }
                let contradicted = reader.contradicted(
                    &Keys::of(&state.scope, &texts.text, false),
                    &state.scope,
                    &[],
                    Some(&id),
                )?;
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
                    Outcome::Committed => State {
                        text: Seq(0),
                        ..changed(&state, Operation::Correct, Status::Active)
                    },
                    // The memory stands as it is while its correction waits.
                    waits => State {
                        memory_type: state.memory_type,
                        corrects: Some((id.clone(), state.revision)),
                        contradicts: superseded(&state.scope, contradicted)
                            .into_iter()
                            .map(|other| other.id)
                            .collect(),
                        ..first_state(input::new_id("fix"), state.scope, waits)
                    },
                };
                Ok(vec![Draft::adding(facts, next, texts)])
            },
        )
        .await
    }

    pub async fn undo(
        self: &Arc<Self>,
        caller: &Caller,
        request: UndoMemoryRequest,
    ) -> Result<MemoryDecision, Error> {
        let caller = MemoryCaller::new(caller, request.identity)?;
        let id = input::id("memory_id", &request.memory_id)?;
        let texts = input::texts("", None, &request.reason)?;
        if id.is_none() && request.to_revision.is_some() {
            return Err(Error::Invalid("to_revision needs a memory_id".into()));
        }
        self.run_command(
            caller,
            Repeat {
                command: Command::UndoMemory,
                idempotency_key: &request.idempotency_key,
                about: id.clone(),
                text: String::new(),
            },
            Locking::Changing,
            move |reader, rules| {
                let state = id
                    .as_ref()
                    .map_or_else(|| reader.last_change(), |id| Ok(reader.find(id)?.state))?;
                Ok(
                    match reader.may_change(
                        Command::UndoMemory,
                        &state.id,
                        &state.scope,
                        &texts,
                        rules,
                    ) {
                        Err(rejection) => Draft::bare(*rejection),
                        Ok(facts) => {
                            let changes = reader.with_consequences(
                                &state,
                                reader.reverted(&state, request.to_revision)?,
                            )?;
                            vec![Draft {
                                facts: MemoryEvent { outcome: Outcome::Undone, changes, ..facts },
                                texts: Some(texts.clone()),
                            }]
                        }
                    },
                )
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

    /// The memory of the caller's last change that was not taken back.
    fn last_change(&self) -> Result<State, Error> {
        let stands = |number, now: &State| {
            now.effective >= number
                && !matches!(now.status, Status::Undone | Status::Rejected | Status::Applied)
                && self.caller.viewer.sees(&now.scope)
        };
        match view::last_change(self.rows, &self.caller.viewer.principal, stands)? {
            None => Err(Error::NotFound("this caller has no change to undo".into())),
            Some((number, now)) if now.state.effective == number => Ok(now.state),
            Some((_, now)) => Err(Error::Stale(format!(
                "{} has been changed since by {}; name it as memory_id to undo that",
                now.state.id, now.actor
            ))),
        }
    }

    /// The revision that an undo makes.
    fn reverted(&self, state: &State, to_revision: Option<u32>) -> Result<State, Error> {
        let id = &state.id;
        let stale = |why: String| Err(Error::Stale(why));
        let earlier = |number| {
            view::revision(self.rows, id, number)?
                .ok_or_else(|| Error::NotFound(format!("{id} has no revision {number}")))
        };
        match (state.status, to_revision, state.undo_to) {
            (Status::Forgotten, ..) if !self.caller.viewer.reviews() => Err(Error::Denied(
                format!("{id} was forgotten, and only a reviewer can restore it"),
            )),
            (Status::Superseded, ..) => stale(format!(
                "{id} is superseded; undo {} to bring it back",
                state.superseded_by.as_ref().unwrap_or(id)
            )),
            (Status::Rejected | Status::Applied, ..) => {
                stale(format!("{id} is {}, so it has nothing to undo", state.status))
            }
            (_, Some(number), _) => match earlier(number)?.state {
                // Only what once stood: this is no way around a confirmation.
                target if matches!(target.status, Status::Active | Status::Undone) => Ok(State {
                    text: target.text,
                    supersedes: target.supersedes,
                    ..changed(state, Operation::Undo, target.status)
                }),
                target => stale(format!(
                    "at revision {number} {id} was {}, which an undo cannot go to",
                    target.status
                )),
            },
            (_, None, Some(number)) => match earlier(number)?.state {
                target if target.status == Status::Forgotten && !self.caller.viewer.reviews() => {
                    stale(format!("before this {id} was forgotten"))
                }
                target => {
                    Ok(State { revision: state.revision + 1, operation: Operation::Undo, ..target })
                }
            },
            (Status::Undone, None, None) => {
                stale(format!("{id} is undone already; give to_revision to bring it back"))
            }
            (_, None, None) => Ok(State {
                effective: 0,
                supersedes: Vec::new(),
                ..followed(state, Operation::Undo, Status::Undone)
            }),
        }
    }

    /// `after`, with the memories that it no longer supersedes, and those that it does again.
    fn with_consequences(&self, before: &State, mut after: State) -> Result<Vec<State>, Error> {
        // Its successor may have been undone while it was forgotten.
        let successor = after
            .superseded_by
            .as_ref()
            .map(|id| view::latest(self.rows, id))
            .transpose()?
            .flatten();
        if after.status == Status::Superseded
            && successor.is_none_or(|successor| !successor.state.supersedes.contains(&after.id))
        {
            after.status = Status::Active;
            after.superseded_by = None;
        }
        if after.status == Status::Active && self.texts(after.text)?.is_none() {
            return Err(Error::Stale(format!(
                "that text of {} was erased, so it cannot come back",
                after.id
            )));
        }
        let mut changes = Vec::new();
        for id in before.supersedes.iter().filter(|id| !after.supersedes.contains(id)) {
            let old = view::latest(self.rows, id)?.map(|old| old.state);
            let held = old.filter(|old| {
                old.status == Status::Superseded && old.superseded_by.as_ref() == Some(&after.id)
            });
            changes.extend(held.map(|old| State {
                superseded_by: None,
                ..followed(&old, Operation::Restore, Status::Active)
            }));
        }
        for id in after.supersedes.iter().filter(|id| !before.supersedes.contains(id)) {
            let active = self.visible(id)?.map(|old| old.state).filter(|old| {
                old.status == Status::Active && after.scope.may_supersede(&old.scope)
            });
            changes.extend(active.map(|old| State {
                superseded_by: Some(after.id.clone()),
                ..followed(&old, Operation::Supersede, Status::Superseded)
            }));
        }
        changes.insert(0, after);
        Ok(changes)
    }
}
