//! The steps that every memory command shares: take its locks, find a repeat, decide, and record.

use std::collections::BTreeSet;
use std::sync::Arc;

use deedlog_chain::{Seq, facts};
use deedlog_command::{Error, as_id, new_event};
use deedlog_engine::ViewError;
use deedlog_events::identity::Principal;
use deedlog_events::memory::{self, Command, MemoryEvent, Outcome, Reason, State, Texts};
use deedlog_events::rules::RulesDeclared;
use deedlog_events::{Id, encode_content};
use deedlog_proto::MemoryDecision;
use deedlog_store::NewEvent;
use tokio::sync::{MutexGuard, RwLockReadGuard, RwLockWriteGuard};

use crate::caller::MemoryCaller;
use crate::reader::MemoryReader;
use crate::{Memory, STRIPES, index, input};

/// An event that a command has decided on.
pub(crate) struct Draft {
    pub(crate) facts: MemoryEvent,
    pub(crate) texts: Option<Texts>,
}

impl Draft {
    /// A rejection, which keeps no text.
    pub(crate) fn bare(facts: MemoryEvent) -> Vec<Self> {
        vec![Self { facts, texts: None }]
    }

    /// The rejection of a change that would give a memory the text of another.
    pub(crate) fn duplicate(facts: MemoryEvent) -> Vec<Self> {
        let reasons = vec![Reason::DuplicateOfExistingMemory];
        Self::bare(MemoryEvent { outcome: Outcome::Rejected, reasons, ..facts })
    }

    /// An event that brings `state` into being.
    pub(crate) fn adding(facts: MemoryEvent, state: State, texts: Texts) -> Self {
        let memory = facts.memory.clone().or(Some(state.id.clone()));
        let waiting = state.status.is_pending().then(|| state.id.clone());
        Self {
            facts: MemoryEvent { memory, waiting, changes: vec![state], ..facts },
            texts: Some(texts),
        }
    }

    pub(crate) fn into_event(self, id: Option<String>) -> NewEvent {
        NewEvent {
            id,
            kind: self.facts.kind(),
            stream: self.facts.memory.as_ref().map(memory::stream).unwrap_or_default(),
            facts: facts::encode(&self.facts).into(),
            content: self
                .texts
                .filter(|texts| *texts != Texts::default())
                .map(|texts| encode_content(&texts)),
            expected_seq: None,
        }
    }
}

/// Tells a command's refusal, which is the inner error, from a failure to decide it.
pub(crate) fn unless_refused<T>(decided: Result<T, Error>) -> Result<Result<T, String>, Error> {
    match decided {
        Err(Error::Stale(why) | Error::Denied(why) | Error::NotFound(why)) => Ok(Err(why)),
        decided => decided.map(Ok),
    }
}

/// What tells a repeat of a command from another command.
pub(crate) struct Repeat<'a> {
    pub(crate) command: Command,
    pub(crate) idempotency_key: &'a str,
    /// The memory that it names, if it does.
    pub(crate) about: Option<Id>,
    pub(crate) text: String,
}

/// Which other commands a command must wait for.
pub(crate) enum Locking {
    /// It adds a memory, whose text has these keys.
    Adding(Vec<u64>),
    Changing,
}

#[expect(dead_code, reason = "they are only held")]
enum Guards<'a> {
    Adding(RwLockReadGuard<'a, ()>, Vec<MutexGuard<'a, ()>>),
    Changing(RwLockWriteGuard<'a, ()>),
}

impl Memory {
    /// [Records](Self::record_command) a command, and gives its decision.
    pub(crate) async fn run_command<D>(
        self: &Arc<Self>,
        caller: Arc<MemoryCaller>,
        repeat: Repeat<'_>,
        locking: Locking,
        decide: D,
    ) -> Result<MemoryDecision, Error>
    where
        D: Fn(&MemoryReader<'_>, Seq) -> Result<Vec<Draft>, Error> + Send + Sync + 'static,
    {
        let seq = self.record_command(&caller, repeat, locking, decide).await?;
        self.read(&caller, move |reader| reader.decision(seq)).await
    }

    /// Decides a command, and gives the seq of its event: for a repeat, that of the first.
    ///
    /// Its locks are held until the events are synced. So commands that could affect each other are
    /// decided one at a time, and all others share syncs.
    pub(crate) async fn record_command<D>(
        self: &Arc<Self>,
        caller: &Arc<MemoryCaller>,
        repeat: Repeat<'_>,
        locking: Locking,
        decide: D,
    ) -> Result<Seq, Error>
    where
        D: Fn(&MemoryReader<'_>, Seq) -> Result<Vec<Draft>, Error> + Send + Sync + 'static,
    {
        caller.refuse_if_suspended(&*self.controls.current()?)?;
        let Repeat { command, idempotency_key, about, text } = repeat;
        let key_text = input::key_text(&caller.viewer, command, idempotency_key)?;
        let mut id =
            key_text.as_ref().map(|key| self.ledger.keyed_id(["memory event", key])).transpose()?;
        // A ledger may hold commands whose ids are plain hashes of their keys.
        let unkeyed_id = key_text.map(|key| as_id(blake3::hash(key.as_bytes())));
        let this = Arc::clone(self);
        let caller = Arc::clone(caller);
        // A task of its own, so that a caller who leaves does not release the locks early.
        let task = tokio::spawn(async move {
            let rules = this.declared_rules().await?;
            let _guards = this.lock(locking, id.as_deref()).await;
            let actor = &caller.viewer.principal;
            for id in id.iter().chain(&unkeyed_id) {
                if let Some(first) = this.ledger.reader().find(actor, id)? {
                    return this
                        .read(&caller, move |reader| {
                            reader.check_repeat(first, about.as_ref(), &text)
                        })
                        .await;
                }
            }
            let drafts = this.read(&caller, move |reader| decide(reader, rules)).await?;
            let events = drafts.into_iter().map(|draft| draft.into_event(id.take())).collect();
            Ok(this.ledger.append(actor, events).await?[0].seq)
        });
        task.await.map_err(|error| Error::Failed(error.to_string()))?
    }

    async fn lock(&self, locking: Locking, event_id: Option<&str>) -> Guards<'_> {
        let Locking::Adding(keys) = locking else {
            return Guards::Changing(self.command_lock.write().await);
        };
        let shared = self.command_lock.read().await;
        let keys = keys.into_iter().chain(event_id.map(index::hash));
        // In one order for every command, so that no two wait for each other.
        let stripes: BTreeSet<u64> = keys.map(|key| key % STRIPES).collect();
        let mut held = Vec::new();
        for stripe in stripes {
            held.push(self.stripes[stripe as usize].lock().await);
        }
        Guards::Adding(shared, held)
    }

    /// Runs `work` on the memory view, once that has all that the ledger has now.
    pub(crate) async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        caller: &Arc<MemoryCaller>,
        work: impl Fn(&MemoryReader<'_>) -> Result<T, Error> + Send + Sync + 'static,
    ) -> Result<T, Error> {
        let this = Arc::clone(self);
        let caller = Arc::clone(caller);
        let query = self.view.query(move |rows| {
            match work(&MemoryReader {
                rows,
                ledger: this.ledger.reader(),
                index: &this.index,
                caller: &caller,
            }) {
                Err(Error::Projection(cause)) => Err(ViewError::Damaged(cause)),
                answer => Ok(answer),
            }
        });
        query.await?
    }

    /// The node's own `rules.declared`, which its decisions cite. The same rules are recorded once.
    pub(crate) async fn declared_rules(&self) -> Result<Seq, Error> {
        let declare = async || {
            let policy_version = deedlog_policy::Version::CURRENT.number();
            let by_person = self.confirm_by_person;
            let event = NewEvent {
                id: Some(format!("memory-rules/{policy_version}/{by_person}")),
                content: Some(encode_content(
                    &serde_json::json!({ "memory": { "confirm_by_person": by_person } }),
                )),
                ..new_event("", &RulesDeclared { policy_version })
            };
            Ok(self.ledger.append_one(Principal::NODE, event).await?)
        };
        self.rules.get_or_try_init(declare).await.copied()
    }
}
