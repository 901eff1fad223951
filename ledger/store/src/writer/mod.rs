//! The one writer. It takes whatever is waiting, chains it, writes one batch and syncs once.

mod copy;
mod cut;
mod group;
mod queue;

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use deedlog_chain::tree::Frontier;
use deedlog_chain::{Hash, Seq, facts};
use deedlog_events::Facts;
use deedlog_events::leader::{self, Leader};
use tokio::sync::{OwnedSemaphorePermit, oneshot, watch};

use self::group::Group;
pub(crate) use self::queue::Queue;
use crate::append::{Prepared, overloaded};
use crate::backlog::Backlog;
use crate::compression::Chooser;
use crate::db::{Db, Note};
use crate::{AppendError, Detail, Link, Marks, Options, Position, ReadError, Stored};

/// While this many entries wait to be committed, appends are told to try again.
const MAX_UNCOMMITTED: u64 = 100_000;
const LIGHT_BYTES: usize = 64 * 1024;
/// Beside a longer write, the waking of a thread does not count.
const LIGHT_TIME: Duration = Duration::from_millis(2);

/// An append's positions, and how many cuts the ledger had seen when they were given.
pub(crate) type Placed = Result<(Vec<Position>, u64), AppendError>;

pub(crate) enum Job {
    Append {
        events: Vec<Prepared>,
        reply: oneshot::Sender<Placed>,
        /// None for a follower's claim to lead, which is let in when nothing else is.
        room: Option<OwnedSemaphorePermit>,
        bulk_room: Option<OwnedSemaphorePermit>,
    },
    Copy {
        entries: Vec<Stored>,
        reply: oneshot::Sender<Result<(), AppendError>>,
    },
    CutBack {
        reply: oneshot::Sender<Result<Vec<Stored>, AppendError>>,
    },
    Stop,
}

impl Job {
    fn is_light(&self) -> bool {
        matches!(self, Self::Append { room: Some(room), .. } if room.num_permits() <= LIGHT_BYTES)
    }
}

/// What became of a group.
struct Done {
    /// The job that ended it.
    next: Option<Job>,
    /// Whether it was one small append, and soon written.
    was_light: bool,
}

/// The end of the chain.
#[derive(Clone)]
pub(crate) struct Tip {
    seq: Seq,
    hash: Hash,
    time_us: i64,
    tree: Frontier,
    /// Whether entries wait for a replica before they are committed, as the last term says.
    pub(crate) replicating: bool,
}

impl Tip {
    pub(crate) fn load(db: &Db, seq: Seq, genesis: Hash) -> Result<Self, ReadError> {
        let (hash, time_us) = db.link(seq, genesis)?;
        let mut tip = Self { seq, hash, time_us, tree: db.frontier(seq)?, replicating: false };
        if let Some(term) = db.stream(leader::STREAM, Seq(1), seq, usize::MAX)?.pop() {
            let record = db.get(term, Detail::Facts)?.record;
            tip.heed_term(&record.kind, &record.facts);
        }
        Ok(tip)
    }

    fn heed_term(&mut self, kind: &str, facts: &[u8]) {
        if kind == Leader::KIND
            && let Ok(term) = facts::decode::<Leader>(facts)
        {
            self.replicating = term.replicated;
        }
    }
}

pub(crate) struct Writer {
    pub(crate) db: Arc<Db>,
    pub(crate) genesis: Hash,
    pub(crate) tip: Tip,
    pub(crate) marks: watch::Sender<Marks>,
    pub(crate) backlog: Arc<Backlog>,
    pub(crate) may_replicate: bool,
    pub(crate) options: Options,
    /// None where nothing is compressed.
    pub(crate) compression: Option<Chooser>,
}

impl Writer {
    /// Commits `first` and every append waiting behind it.
    fn commit_group(&mut self, first: Job, jobs: &Receiver<Job>) -> Done {
        let began = Instant::now();
        // Read first, so that whatever arrives while a slow clock answers still joins this group.
        let now_us = (self.options.clock_us)();
        let mut appends = Vec::new();
        let mut next = Some(first);
        let mut bytes = 0;
        let mut bulk_rooms = Vec::new();
        // The queue's byte limit bounds the group: its room is given back only after the sync.
        while let Some(Job::Append { events, reply, room, bulk_room }) = next {
            bulk_rooms.extend(bulk_room);
            bytes += room.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
            appends.push((events, reply, room));
            next = jobs.try_recv().ok();
        }
        let db = Arc::clone(&self.db);
        let mut group = Group::new(&db, self.tip.clone(), now_us, bytes);
        let healthy = self.check_healthy();
        let marks = self.marks.borrow().clone();
        let admitted = if marks.following {
            Err(marks.refusal())
        } else if marks.synced.0 - marks.committed.0 >= MAX_UNCOMMITTED {
            Err(overloaded())
        } else {
            Ok(())
        };
        let mut waiting = Vec::with_capacity(appends.len());
        for (events, reply, room) in appends {
            let open = healthy.clone().and(room.as_ref().map_or(Ok(()), |_| admitted.clone()));
            waiting.push((open.and_then(|()| group.add(events)), reply, room));
        }
        let written = match group.finish() {
            Some((batch, tip, links)) => {
                self.fit_compression(&links);
                if tip.replicating {
                    self.backlog.push(tip.seq, links, bulk_rooms);
                }
                self.write(batch, tip, marks.committed)
            }
            None => Ok(()),
        };
        let cuts = marks.cuts;
        let was_light = waiting.len() == 1 && bytes <= LIGHT_BYTES && began.elapsed() < LIGHT_TIME;
        for (positions, reply, _room) in waiting {
            let _ = reply.send(written.clone().and(positions).map(|positions| (positions, cuts)));
        }
        Done { next, was_light }
    }

    fn fit_compression(&mut self, links: &[Link]) {
        if let Some(chooser) = &mut self.compression {
            chooser.heed(links, &self.db);
        }
    }

    fn check_healthy(&self) -> Result<(), AppendError> {
        self.marks.borrow().failure.clone().map_or(Ok(()), |cause| Err(AppendError::Failed(cause)))
    }

    /// Syncs `batch`, and moves the marks to `tip` and to at least `committed`. After a failure
    /// nobody knows what the disk holds, so nothing more is written until the ledger is opened again.
    fn write(
        &mut self,
        mut batch: rocksdb::WriteBatch,
        mut tip: Tip,
        committed: Seq,
    ) -> Result<(), AppendError> {
        tip.replicating &= self.may_replicate;
        let committed = if tip.replicating {
            Note::Committed.put(&mut batch, committed);
            committed
        } else {
            tip.seq
        };
        let began = Instant::now();
        let written = self.db.write_durably(batch);
        metrics::histogram!("deedlog_sync_seconds").record(began.elapsed());
        if let Err(error) = written {
            tracing::error!(%error, "a write to the ledger failed; it takes no more until it is reopened");
            self.marks.send_modify(|marks| marks.failure = Some(error.to_string()));
            return Err(AppendError::Failed(error));
        }
        self.marks.send_modify(|marks| {
            marks.synced = tip.seq;
            marks.syncs += 1;
            marks.replicating = tip.replicating;
            marks.committed = marks.committed.max(committed);
        });
        self.backlog.release_through(committed);
        self.tip = tip;
        Ok(())
    }
}
