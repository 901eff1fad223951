//! `undo_memory`. An undo is a new revision, and passes the checks of a commit.

use std::sync::Arc;

use deedlog_command::{Caller, Error, given};
use deedlog_events::memory::*;
use deedlog_proto::{MemoryDecision, UndoMemoryRequest};

use crate::caller::MemoryCaller;
use crate::command::{Draft, Locking, Repeat};
use crate::conflict::Conflict;
use crate::reader::MemoryReader;
use crate::states::{changed, digest, followed, waiting_correction};
use crate::{Memory, input, view};

/// What an undo comes to.
pub(crate) struct Undo {
    /// The memory itself first.
    pub(crate) changes: Vec<State>,
    /// With one, those changes are not made.
    pub(crate) conflict: Option<Conflict>,
}

impl Undo {
    pub(crate) fn contradicts(&self) -> &[State] {
        match &self.conflict {
            Some(Conflict::Contradicts(rivals)) => rivals,
            _ => &[],
        }
    }

    pub(crate) fn digest(&self) -> String {
        digest(self.changes.iter().chain(self.contradicts()))
    }

    fn into_drafts(self, state: &State, facts: MemoryEvent, texts: Texts) -> Vec<Draft> {
        match self.conflict {
            None => {
                let facts =
                    MemoryEvent { outcome: Outcome::Undone, changes: self.changes, ..facts };
                vec![Draft { facts, texts: Some(texts) }]
            }
            Some(Conflict::Duplicate(_)) => Draft::duplicate(facts),
            Some(Conflict::Contradicts(rivals)) => {
                let outcome = Outcome::ConfirmationRequired;
                let reasons = vec![Reason::ContradictionRequiresConfirmation];
                let text = self.changes[0].text;
                let waiting = State { text, ..waiting_correction(state, rivals, outcome) };
                vec![Draft::adding(MemoryEvent { outcome, reasons, ..facts }, waiting, texts)]
            }
        }
    }
}

impl Memory {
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
        let repeat = Repeat {
            command: Command::UndoMemory,
            idempotency_key: &request.idempotency_key,
            about: id.clone(),
            text: String::new(),
        };
        self.run_command(caller, repeat, Locking::Changing, move |reader, rules| {
            let state = id
                .as_ref()
                .map_or_else(|| reader.last_change(), |id| Ok(reader.find(id)?.state))?;
            input::check_revision(&state, request.expected_revision)?;
            let facts = match reader.may_change(
                Command::UndoMemory,
                &state.id,
                &state.scope,
                &texts,
                rules,
            ) {
                Ok(facts) => facts,
                Err(rejection) => return Ok(Draft::bare(*rejection)),
            };
            let undo = reader.undo_of(&state, request.to_revision)?;
            if given(&request.digest).is_some_and(|shown| shown != undo.digest()) {
                return Err(Error::Stale(
                    "this undo would now do otherwise than was shown; look again".into(),
                ));
            }
            Ok(undo.into_drafts(&state, facts, texts.clone()))
        })
        .await
    }
}

impl MemoryReader<'_> {
    pub(crate) fn undo_of(&self, state: &State, to_revision: Option<u32>) -> Result<Undo, Error> {
        let changes = self.with_consequences(state, self.reverted(state, to_revision)?)?;
        let is_changed = |other: &State| changes.iter().any(|change| change.id == other.id);
        let conflict = self.conflict_of_return(state, &changes[0], is_changed)?;
        Ok(Undo { changes, conflict })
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
            let Some(old) = held else { continue };
            let mut back =
                State { superseded_by: None, ..followed(&old, Operation::Restore, Status::Active) };
            // One that newer memories have overtaken is retired, from where a person can restore it.
            if self.conflict_of_return(&old, &back, |other| other.id == after.id)?.is_some() {
                back = State { status: Status::Undone, effective: 0, undo_to: None, ..back };
            }
            changes.push(back);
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
