//! Takes back many memory changes at once, for the undo of a run. Each becomes a new revision.

use std::collections::HashMap;
use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_command::Error;
use deedlog_events::Id;
use deedlog_events::call::Class;
use deedlog_events::identity::Principal;
use deedlog_events::memory::*;
use deedlog_events::run::RunKey;
use deedlog_events::undo::{self, Obstacle, Verdict};
use deedlog_policy::access::{Action, allows};
use deedlog_proto::Identity;
use deedlog_store::{Detail, NewEvent};

use super::reader::MemoryReader;
use crate::Memory;
use crate::caller::MemoryCaller;
use crate::command::Draft;
use crate::conflict::Conflict;
use crate::states::followed;
use crate::view::{self, Revision};

/// An event that changed memory. The first of its states is its own, and the others followed.
pub struct Change {
    pub id: Id,
    pub seq: Seq,
    pub event: MemoryEvent,
    pub is_undone: bool,
}

pub struct Reversal {
    pub title: Option<String>,
    /// With the texts that agents would get or lose, for those who may read them.
    pub effect: Option<String>,
    pub verdict: Verdict,
}

impl Memory {
    /// What reverting each of `changes`, newest first, would come to.
    pub async fn plan_reversals(
        self: &Arc<Self>,
        caller: &Principal,
        changes: Arc<[Change]>,
    ) -> Result<Vec<Reversal>, Error> {
        // One who may only read the record is shown what the owner could do.
        let acts = allows(caller.grant.role, Action::UseMemory);
        let owner = Principal::owner();
        let planner = if acts { caller } else { &owner };
        let caller = MemoryCaller::for_class(planner, None, Class::Read)?;
        self.read(&caller, move |reader| Ok(Reverter::new(reader, Seq(0)).revert_all(&changes)?.0))
            .await
    }

    /// Reverts all that can be, in one batch.
    pub async fn apply_reversals(
        self: &Arc<Self>,
        caller: &Principal,
        run: &RunKey,
        changes: Arc<[Change]>,
    ) -> Result<(), Error> {
        let identity = Identity { agent_run_id: run.id.to_string(), ..Identity::default() };
        let mut caller = MemoryCaller::new(caller, Some(identity))?;
        Arc::make_mut(&mut caller).team = run.team.clone();
        let this = Arc::clone(self);
        // A task of its own, so that a caller who leaves does not release the lock early.
        let task = tokio::spawn(async move {
            let rules = this.declared_rules().await?;
            let _guard = this.command_lock.write().await;
            let decide =
                move |reader: &MemoryReader<'_>| Reverter::new(reader, rules).revert_all(&changes);
            let (_, events) = this.read(&caller, decide).await?;
            this.ledger.append(&caller.viewer.principal, events).await?;
            Ok(())
        });
        task.await.map_err(|error| Error::Failed(error.to_string()))?
    }
}

struct Reverter<'a> {
    reader: &'a MemoryReader<'a>,
    rules: Seq,
    /// The states that the reversals so far would leave.
    ahead: HashMap<Id, State>,
    events: Vec<NewEvent>,
}

/// Whether two revisions say the same, however each came about.
fn is_same(one: &State, other: &State) -> bool {
    (one.text, one.status, &one.supersedes, &one.superseded_by)
        == (other.text, other.status, &other.supersedes, &other.superseded_by)
}

/// For a person: what the `changes` that take back `own` come to. Each may have its text in `texts`.
fn describe(own: &State, changes: &[State], texts: &[Option<String>]) -> String {
    let earlier = own.revision - 1;
    let clause = |(at, state): (usize, &State)| {
        let what = match (at, state.status) {
            (0, _) if earlier == 0 => "retire the memory".to_owned(),
            (0, Status::Active) => format!("go back to revision {earlier}"),
            (0, status) => format!("go back to revision {earlier}, at which it is {status}"),
            (_, Status::Active) => format!("bring back {}", state.id),
            (_, Status::Superseded) => format!("supersede {}", state.id),
            (_, status) => format!("make {} {status} again", state.id),
        };
        match texts.get(at) {
            Some(Some(text)) => format!("{what}: “{text}”"),
            _ => what,
        }
    };
    changes.iter().enumerate().map(clause).collect::<Vec<_>>().join(", and ")
}

impl<'a> Reverter<'a> {
    fn new(reader: &'a MemoryReader<'a>, rules: Seq) -> Self {
        Self { reader, rules, ahead: HashMap::new(), events: Vec::new() }
    }

    fn revert_all(mut self, changes: &[Change]) -> Result<(Vec<Reversal>, Vec<NewEvent>), Error> {
        let mut reversals = Vec::new();
        for change in changes {
            let Some(latest) = self.reader.visible(&change.event.changes[0].id)? else {
                let verdict = Obstacle::NotPermitted.into();
                reversals.push(Reversal { title: None, effect: None, verdict });
                continue;
            };
            let reverted = if change.is_undone {
                Err(Verdict::undone())
            } else {
                self.revert(change, &latest)?
            };
            let (verdict, effect) = match reverted {
                Err(verdict) => (verdict, None),
                Ok(states) => {
                    let own = &change.event.changes[0];
                    let affected = self.reader.all_affected(&states)?.into_iter();
                    let texts: Vec<_> = affected.map(|memory| memory.canonical_text).collect();
                    (
                        Verdict::ready(describe(own, &states, &[])),
                        Some(describe(own, &states, &texts)),
                    )
                }
            };
            let title = self.reader.item(latest)?.title;
            reversals.push(Reversal { title, effect, verdict });
        }
        Ok((reversals, self.events))
    }

    /// The states that it leaves, or why it leaves all as it is.
    fn revert(
        &mut self,
        change: &Change,
        latest: &Revision,
    ) -> Result<Result<Vec<State>, Verdict>, Error> {
        let reader = self.reader;
        let own = &change.event.changes[0];
        let now = self.ahead.get(&own.id).unwrap_or(&latest.state);
        let mut next = self.before(own, now, Operation::Undo)?;
        if is_same(now, &next) {
            return Ok(Err(Verdict::skipped("it is already as it was before")));
        } else if !is_same(now, own) {
            let how = format!("{} has changed it since, and it is left alone", latest.actor);
            return Ok(Err(Verdict::blocked(Obstacle::ChangedSince, how)));
        } else if own.revision == 1
            && let Some(other) = self.committed_again(change)?
        {
            let how = format!("{other} has committed the same text since, so it is left alone");
            return Ok(Err(Verdict::blocked(Obstacle::ChangedSince, how)));
        } else if undo::reversal_id(&change.id).parse::<Id>().is_err() {
            let how = "it has been undone and redone too often; use `deedlog memory undo`";
            return Ok(Err(Verdict::blocked(Obstacle::NoInverse, how)));
        } else if now.status == Status::Forgotten && !reader.caller.viewer.reviews() {
            let how = "only a reviewer can restore what was forgotten";
            return Ok(Err(Verdict::blocked(Obstacle::NotPermitted, how)));
        }
        if let Some(successor) = &next.superseded_by
            && self.now(successor)?.is_none_or(|state| !state.supersedes.contains(&own.id))
        {
            next.status = Status::Active;
            next.superseded_by = None;
        }
        if next.status == Status::Active && reader.texts(next.text)?.is_none() {
            return Ok(Err(Obstacle::Erased.into()));
        }
        let about = change.event.memory.as_ref().unwrap_or(&own.id);
        let Ok(facts) = reader.may_change(
            Command::UndoMemory,
            about,
            &own.scope,
            &Texts::default(),
            self.rules,
        ) else {
            return Ok(Err(Obstacle::NotPermitted.into()));
        };
        let mut changes = vec![next];
        for other in &change.event.changes[1..] {
            if let Some(now) = self.now(&other.id)?.filter(|now| is_same(now, other)) {
                let operation = match other.operation {
                    Operation::Supersede => Operation::Restore,
                    Operation::Restore => Operation::Supersede,
                    _ => Operation::Undo,
                };
                changes.push(self.before(other, &now, operation)?);
            }
        }
        if let Some(other) = self.in_the_way(&changes)? {
            let how =
                format!("what it would bring back repeats or contradicts {other}, which is newer");
            return Ok(Err(Verdict::blocked(Obstacle::ChangedSince, how)));
        }
        self.ahead.extend(changes.iter().map(|state| (state.id.clone(), state.clone())));
        let facts = MemoryEvent { outcome: Outcome::Undone, changes: changes.clone(), ..facts };
        let id = undo::reversal_id(&change.id);
        self.events.push(Draft { facts, texts: None }.into_event(Some(id)));
        Ok(Ok(changes))
    }

    /// A newer memory that a text which `changes` bring back would repeat or contradict.
    fn in_the_way(&self, changes: &[State]) -> Result<Option<Id>, Error> {
        let is_leaving = |other: &State| {
            let ahead = changes.iter().find(|it| it.id == other.id).or(self.ahead.get(&other.id));
            ahead.is_some_and(|it| it.status != Status::Active || it.text != other.text)
        };
        for next in changes {
            let Some(now) = self.now(&next.id)? else { continue };
            match self.reader.conflict_of_return(&now, next, is_leaving)? {
                Some(Conflict::Duplicate(twin)) => return Ok(Some(twin)),
                Some(Conflict::Contradicts(rivals)) => return Ok(Some(rivals[0].id.clone())),
                None => {}
            }
        }
        Ok(None)
    }

    /// The revision after `now` that says what stood before `changed`.
    fn before(&self, changed: &State, now: &State, operation: Operation) -> Result<State, Error> {
        Ok(match view::revision(self.reader.rows, &changed.id, changed.revision - 1)? {
            Some(earlier) => State { revision: now.revision + 1, operation, ..earlier.state },
            None => State {
                effective: 0,
                undo_to: None,
                supersedes: Vec::new(),
                superseded_by: None,
                ..followed(now, operation, Status::Undone)
            },
        })
    }

    fn now(&self, id: &Id) -> Result<Option<State>, Error> {
        Ok(match self.ahead.get(id) {
            Some(state) => Some(state.clone()),
            None => view::latest(self.reader.rows, id)?.map(|latest| latest.state),
        })
    }

    /// Who, outside the run, was told that this memory stands for a commit of theirs.
    fn committed_again(&self, change: &Change) -> Result<Option<String>, Error> {
        let ledger = self.reader.ledger;
        let id = &change.event.changes[0].id;
        for seq in ledger.stream(&stream(id), change.seq.next(), usize::MAX)? {
            let record = ledger.get(seq, Detail::Facts)?.record;
            if MemoryEvent::of(&record).is_some_and(|later| {
                later.reasons.contains(&Reason::DuplicateOfExistingMemory)
                    && later.outcome != Outcome::Rejected
                    && (&later.claims.run_id, &later.team)
                        != (&change.event.claims.run_id, &change.event.team)
            }) {
                return Ok(Some(record.actor));
            }
        }
        Ok(None)
    }
}
