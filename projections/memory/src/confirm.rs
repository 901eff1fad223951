//! `confirm_memory`: the answer to a confirmation or, from a reviewer, to a proposal.

use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_command::{Caller, Error, given};
use deedlog_events::Id;
use deedlog_events::memory::*;
use deedlog_proto::{ConfirmMemoryRequest, MemoryDecision};

use super::index::Keys;
use super::input;
use super::reader::{MAX_SUPERSEDED, MemoryReader};
use crate::Memory;
use crate::caller::MemoryCaller;
use crate::command::{Draft, Locking, Repeat, unless_refused};
use crate::states::{changed, digest, followed, has_expired, superseded};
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
                if !rejects && request.digest.is_empty() {
                    check_unaltered(reader, &waiting)?;
                }
                let waiting = waiting.state;
                let shown = reader.shown_rivals(&waiting, given(&request.digest))?;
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
                if rejects {
                    facts.outcome = Outcome::Rejected;
                    facts.reasons = vec![Reason::Declined];
                    facts.changes = vec![followed(&waiting, Operation::Reject, Status::Rejected)];
                    return Ok(vec![Draft { facts, texts: Some(texts.clone()) }]);
                }
                let mut acceptance = reader.acceptance(&waiting, texts.clone())?;
                if request.keep_both {
                    acceptance.superseded.clear();
                }
                Ok(acceptance.into_drafts(&waiting, &shown, facts))
            },
        )
        .await
    }
}

pub(crate) fn check_answerable(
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

/// A person who names only an id means what was first offered under it, or their own change to that.
fn check_unaltered(reader: &MemoryReader<'_>, waiting: &Revision) -> Result<(), Error> {
    let Revision { state, actor, .. } = waiting;
    if reader.caller.is_person && state.revision > 1 && *actor != reader.caller.viewer.principal {
        return Err(Error::Stale(format!(
            "{actor} has changed {id} while it waited; \
             `deedlog memory show {id}` has it as it is now, with the digest that accepts it",
            id = state.id
        )));
    }
    Ok(())
}

/// What accepting a memory would come to now. Memory may have changed while it waited.
pub(crate) struct Acceptance {
    /// With a new text, or with none.
    edit: Texts,
    /// The entry of the text that is accepted.
    text: Seq,
    pub(crate) corrected: Option<State>,
    /// An active memory that has that text already.
    pub(crate) twin: Option<Id>,
    pub(crate) superseded: Vec<State>,
}

impl MemoryReader<'_> {
    pub(crate) fn acceptance(&self, waiting: &State, mut edit: Texts) -> Result<Acceptance, Error> {
        let offered = self
            .texts(waiting.text)?
            .ok_or_else(|| Error::Stale(format!("the text of {} was erased", waiting.id)))?;
        let corrected = waiting
            .corrects
            .as_ref()
            .map(|(id, revision)| self.corrected(id, *revision))
            .transpose()?;
        let own = corrected.as_ref().map_or(&waiting.id, |memory| &memory.id);
        let scope = &waiting.scope;
        let is_artifact = waiting.artifact.is_some();
        let mut keys = Keys::of(scope, &offered.text, is_artifact);
        let mut declared = waiting.contradicts.clone();
        let mut text = waiting.text;
        if !edit.text.is_empty() {
            input::retitle(&mut edit, &offered);
            // What the first text was found to contradict says nothing of this one.
            let detected = self.contradicted(&keys, scope, &[], Some(own))?;
            declared.retain(|id| detected.iter().all(|state| state.id != *id));
            keys = Keys::of(scope, &edit.text, is_artifact);
            text = Seq(0);
        }
        let twin = self.twin(&keys, scope, own)?;
        let mut superseded =
            superseded(scope, self.contradicted(&keys, scope, &declared, Some(own))?);
        let has_superseded = corrected.as_ref().map_or(0, |memory| memory.supersedes.len());
        superseded.truncate(if twin.is_some() {
            0
        } else {
            MAX_SUPERSEDED.saturating_sub(has_superseded)
        });
        Ok(Acceptance { edit, text, corrected, twin, superseded })
    }

    fn corrected(&self, id: &Id, revision: u32) -> Result<State, Error> {
        let memory = self.find(id)?.state;
        if memory.revision != revision {
            return Err(Error::Stale(format!(
                "{id} has changed since this correction was made; reject it, and correct again"
            )));
        } else if memory.status == Status::Forgotten && !self.caller.viewer.reviews() {
            return Err(Error::Denied(format!(
                "{id} was forgotten, and only a reviewer can restore it"
            )));
        }
        Ok(memory)
    }

    /// What accepting it would supersede now. Nothing, where it cannot be accepted.
    pub(crate) fn rivals(&self, waiting: &State) -> Result<Vec<State>, Error> {
        let acceptance = unless_refused(self.acceptance(waiting, Texts::default()))?;
        Ok(acceptance.map(|it| it.superseded).unwrap_or_default())
    }

    /// What the caller knows it to supersede: by the choices that it was shown, or else by its record.
    fn shown_rivals(&self, waiting: &State, shown: Option<&str>) -> Result<Vec<Id>, Error> {
        let Some(shown) = shown else { return Ok(waiting.contradicts.clone()) };
        let rivals = self.rivals(waiting)?;
        if shown != digest([waiting].into_iter().chain(&rivals)) {
            return Err(Error::Stale(
                "it, or what it would replace, has changed since it was shown; look again".into(),
            ));
        }
        Ok(rivals.into_iter().map(|rival| rival.id).collect())
    }
}

impl Acceptance {
    /// It supersedes none but the `shown`. Where it would, it waits to be confirmed again.
    fn into_drafts(self, waiting: &State, shown: &[Id], mut facts: MemoryEvent) -> Vec<Draft> {
        let applied =
            State { effective: 0, ..followed(waiting, Operation::Confirm, Status::Applied) };
        facts.outcome = Outcome::Committed;
        if self.twin.is_some() && self.corrected.is_some() {
            return Draft::duplicate(facts);
        } else if let Some(twin) = &self.twin {
            facts.memory = Some(twin.clone());
            facts.reasons = vec![Reason::DuplicateOfExistingMemory];
            facts.changes = vec![applied];
        } else if self.superseded.iter().any(|rival| !shown.contains(&rival.id)) {
            let again = self.waiting_again(waiting);
            let is_for_reviewer = again.status == Status::PendingReview;
            facts.outcome = if is_for_reviewer {
                Outcome::ReviewRequired
            } else {
                Outcome::ConfirmationRequired
            };
            facts.reasons = vec![Reason::ContradictionRequiresConfirmation];
            facts.waiting = Some(waiting.id.clone());
            facts.changes = vec![again];
        } else {
            facts.reasons = vec![Reason::Confirmed];
            facts.changes = self.accepted(waiting, applied);
        }
        vec![Draft { facts, texts: Some(self.edit) }]
    }

    fn waiting_again(&self, waiting: &State) -> State {
        let next = match self.edit.text.is_empty() {
            true => followed(waiting, Operation::Confirm, waiting.status),
            false => followed(waiting, Operation::Correct, Status::PendingConfirmation),
        };
        let contradicts = self.superseded.iter().map(|rival| rival.id.clone()).collect();
        State { text: self.text, contradicts, ..next }
    }

    /// The memory that becomes active, and then what follows from that.
    fn accepted(&self, waiting: &State, applied: State) -> Vec<State> {
        let mut changes = Vec::new();
        let mut accepted = match &self.corrected {
            None => State {
                undo_to: None,
                contradicts: Vec::new(),
                ..changed(waiting, Operation::Confirm, Status::Active)
            },
            Some(memory) => {
                changes.push(applied);
                let operation = if memory.status == Status::Active {
                    Operation::Correct
                } else {
                    Operation::Restore
                };
                State { superseded_by: None, ..changed(memory, operation, Status::Active) }
            }
        };
        accepted.text = self.text;
        for old in &self.superseded {
            accepted.supersedes.push(old.id.clone());
            changes.push(State {
                superseded_by: Some(accepted.id.clone()),
                ..followed(old, Operation::Supersede, Status::Superseded)
            });
        }
        changes.insert(0, accepted);
        changes
    }
}
