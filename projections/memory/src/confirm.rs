//! `confirm_memory`: the answer to a confirmation or, from a reviewer, to a proposal.

use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_command::{Caller, Error};
use deedlog_events::memory::*;
use deedlog_proto::{ConfirmMemoryRequest, MemoryDecision};

use super::index::Keys;
use super::input;
use super::reader::{MAX_SUPERSEDED, MemoryReader};
use crate::Memory;
use crate::caller::MemoryCaller;
use crate::command::{Draft, Locking, Repeat};
use crate::states::{changed, followed, has_expired, superseded};
use crate::view::Revision;

impl Memory {
    pub async fn confirm(
        self: &Arc<Self>,
        caller: &Caller,
        request: ConfirmMemoryRequest,
    ) -> Result<MemoryDecision, Error> {
        let caller = MemoryCaller::new(caller, request.identity)?;
        let id = input::required_id("confirmation_id", &request.confirmation_id)?;
        let (rejects, edit) = match request.action.trim().to_lowercase().as_str() {
            "" | "confirm" | "accept" if request.canonical_text.is_empty() => (false, None),
            "" | "confirm" | "accept" | "edit" => (false, Some(request.canonical_text.as_str())),
            "reject" => (true, None),
            _ => return Err(Error::Invalid("action must be one of confirm, reject, edit".into())),
        };
        let texts =
            input::texts(if edit.is_some() { &request.title } else { "" }, edit, &request.reason)?;
        let needs_person = self.confirm_by_person && !caller.is_person;
        self.run_command(
            caller,
            Repeat {
                command: Command::ConfirmMemory,
                idempotency_key: &request.idempotency_key,
                about: Some(id.clone()),
                text: texts.text.clone(),
            },
            Locking::Changing,
            move |reader, rules| {
                let waiting = reader.find(&id)?;
                check_answerable(reader, &waiting, rejects, needs_person)?;
                let waiting = waiting.state;
                let memory = waiting.corrects.as_ref().map_or(&waiting.id, |(memory, _)| memory);
                let mut facts = match reader.may_change(
                    Command::ConfirmMemory,
                    memory,
                    &waiting.scope,
                    &texts,
                    rules,
                ) {
                    Ok(facts) => facts,
                    Err(rejection) => return Ok(Draft::bare(*rejection)),
                };
                facts.answered_by = Some(if reader.caller.is_person {
                    AnsweredBy::Person
                } else {
                    AnsweredBy::Agent
                });
                let mut texts = texts.clone();
                (facts.outcome, facts.reasons, facts.changes) = if rejects {
                    (
                        Outcome::Rejected,
                        vec![Reason::Declined],
                        vec![followed(&waiting, Operation::Reject, Status::Rejected)],
                    )
                } else {
                    let changes = accept(reader, &waiting, &mut texts, request.keep_both)?;
                    if changes[0].status.is_pending() {
                        facts.waiting = Some(waiting.id.clone());
                        (
                            Outcome::ConfirmationRequired,
                            vec![Reason::ContradictionRequiresConfirmation],
                            changes,
                        )
                    } else {
                        (Outcome::Committed, vec![Reason::Confirmed], changes)
                    }
                };
                Ok(vec![Draft { facts, texts: Some(texts) }])
            },
        )
        .await
    }
}

fn check_answerable(
    reader: &MemoryReader<'_>,
    waiting: &Revision,
    rejects: bool,
    needs_person: bool,
) -> Result<(), Error> {
    let id = &waiting.state.id;
    match waiting.state.status {
        Status::PendingReview if !reader.caller.viewer.reviews() => {
            Err(Error::Denied(format!("{id} waits for a reviewer: `deedlog memory review`")))
        }
        Status::PendingReview | Status::PendingConfirmation if needs_person && !rejects => {
            Err(Error::Denied(format!(
                "only a person may confirm here: ask the user to run `deedlog memory confirm {id}`"
            )))
        }
        Status::PendingConfirmation if has_expired(waiting) && !rejects => {
            Err(Error::Stale(format!("the confirmation {id} expired after a day; commit it again")))
        }
        Status::PendingReview | Status::PendingConfirmation => Ok(()),
        status => Err(Error::Stale(format!("{id} waits for no answer: it is {status}"))),
    }
}

/// The states that accepting leaves. `edit` holds a new text, or none.
/// An edit that contradicts something new leaves it waiting, to be confirmed again.
fn accept(
    reader: &MemoryReader<'_>,
    waiting: &State,
    edit: &mut Texts,
    keep_both: bool,
) -> Result<Vec<State>, Error> {
    let offered = reader
        .texts(waiting.text)?
        .ok_or_else(|| Error::Stale(format!("the text of {} was erased", waiting.id)))?;
    let (text, words) =
        if edit.text.is_empty() { (waiting.text, &offered.text) } else { (Seq(0), &edit.text) };
    let keys = Keys::of(&waiting.scope, words, waiting.artifact.is_some());
    let own = Some(waiting.corrects.as_ref().map_or(&waiting.id, |(id, _)| id));
    let mut declared = waiting.contradicts.clone();
    if !edit.text.is_empty() {
        input::retitle(edit, &offered);
        // What the first text was found to contradict says nothing of this one.
        let detected = reader.contradicted(
            &Keys::of(&waiting.scope, &offered.text, false),
            &waiting.scope,
            &[],
            own,
        )?;
        declared.retain(|id| detected.iter().all(|state| state.id != *id));
    }
    // Found again, since memory may have changed while this waited.
    let contradicted = if keep_both {
        Vec::new()
    } else {
        superseded(&waiting.scope, reader.contradicted(&keys, &waiting.scope, &declared, own)?)
    };
    if !edit.text.is_empty()
        && contradicted.iter().any(|state| !waiting.contradicts.contains(&state.id))
    {
        let contradicts = contradicted.into_iter().map(|state| state.id).collect();
        return Ok(vec![State {
            text,
            contradicts,
            ..followed(waiting, Operation::Correct, Status::PendingConfirmation)
        }]);
    }
    let mut changes = Vec::new();
    let mut accepted = match &waiting.corrects {
        None => State {
            text,
            undo_to: None,
            contradicts: Vec::new(),
            ..changed(waiting, Operation::Confirm, Status::Active)
        },
        Some((id, revision)) => {
            let memory = reader.find(id)?.state;
            if memory.revision != *revision {
                return Err(Error::Stale(format!(
                    "{id} has changed since this correction was made; reject it, and correct again"
                )));
            }
            changes.push(State {
                effective: 0,
                ..followed(waiting, Operation::Confirm, Status::Applied)
            });
            State { text, ..changed(&memory, Operation::Correct, Status::Active) }
        }
    };
    for old in contradicted.iter().take(MAX_SUPERSEDED.saturating_sub(accepted.supersedes.len())) {
        accepted.supersedes.push(old.id.clone());
        changes.push(State {
            superseded_by: Some(accepted.id.clone()),
            ..followed(old, Operation::Supersede, Status::Superseded)
        });
    }
    changes.insert(0, accepted);
    Ok(changes)
}
