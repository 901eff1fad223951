//! The index: for each stretch of the ledger, a filter of the text in it.
//!
//! It is made from content, so it is no fold, and an erasure must reach it. Like a view it can be
//! deleted at any time. Where its files fail, a search reads the ledger.

mod files;
mod segment;
mod stretch;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use deedlog_chain::{Seq, SeqSet};
use deedlog_command::{Error, SharedLedger};
use deedlog_engine::ViewError;
use deedlog_store::Detail;
use parking_lot::{Mutex, MutexGuard};

use self::files::{Fault, Files, is_lost};
use self::stretch::Cutter;
use crate::Query;
use crate::filter::{SEALED_BIT, bits_of};

const NAME: &str = "text";
/// The index is locked while it takes a page of this many entries.
const STEP_ENTRIES: usize = 1024;
/// While no query waits, entries gather for this long.
const GATHER: Duration = Duration::from_secs(1);
/// How long a query waits for an index that is being rebuilt.
const QUERY_WAIT: Duration = Duration::from_secs(60);

pub struct TextIndex {
    ledger: SharedLedger,
    dir: PathBuf,
    /// None until it is first used, and after a failure.
    opened: Mutex<Option<Opened>>,
}

struct Opened {
    files: Files,
    cutter: Cutter,
}

impl TextIndex {
    pub fn new(ledger: SharedLedger) -> Arc<Self> {
        let dir = ledger.dir().path().join("projections").join(NAME);
        Arc::new(Self { ledger, dir, opened: Mutex::default() })
    }

    /// Entries among which is every one that has the query's text. It blocks until the index has all that the ledger has now.
    pub fn candidates(&self, query: &Query) -> Result<SeqSet, ViewError> {
        self.having(&query.folded_texts().map(bits_of).collect::<Vec<_>>())
    }

    /// As [`Self::candidates`], for the entries that have sealed text.
    pub fn sealed_candidates(&self) -> Result<SeqSet, ViewError> {
        self.having(&[vec![SEALED_BIT]])
    }

    /// Removes all trace of what the owed erasures name. Blocks until that is on disk.
    pub fn forget(&self, progress: &dyn Fn(u64, u64)) -> Result<(), Error> {
        let forgotten = self.with_opened(|Opened { files, cutter }| {
            *cutter = Cutter::starting_at(files.end());
            files.forget(&self.ledger.owed_entries()?, progress)
        });
        // Having no index is forgetting too.
        forgotten.or_else(|_| self.reset())
    }

    /// Deletes the index, and blocks until it again has all that the ledger has now.
    pub fn rebuild(&self) -> Result<(), Error> {
        self.reset()?;
        let caught_up =
            self.catch_up(self.ledger.reader().head(), || self.ledger.stopping().is_cancelled());
        caught_up.map(drop).map_err(|error| Error::Projection(error.to_string()))
    }

    fn reset(&self) -> Result<(), Error> {
        let mut opened = self.opened.lock();
        *opened = None;
        match fs::remove_dir_all(&self.dir) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(Error::Failed(error.to_string()))
            }
            _ => Ok(()),
        }
    }

    /// Indexes new entries until the node stops, on a thread that gives way to appends.
    pub async fn keep_current(self: Arc<Self>) {
        let mut indexed = Seq(0);
        while self.ledger.reader().wait_for(indexed.next()).await {
            tokio::time::sleep(GATHER).await;
            let this = Arc::clone(&self);
            let catch_up = move || {
                deedlog_platform::lower_thread_priority(19);
                this.catch_up(this.ledger.reader().head(), || this.ledger.stopping().is_cancelled())
            };
            // The runtime's own thread must keep its priority, and is what a shutdown waits for.
            match tokio::task::spawn_blocking(|| {
                thread::Builder::new().spawn(catch_up).map(thread::JoinHandle::join)
            })
            .await
            {
                Ok(Ok(Ok(Ok(through)))) => indexed = through,
                _ => tracing::debug!("the text index cannot go on"),
            }
        }
    }

    fn having(&self, lists: &[Vec<u16>]) -> Result<SeqSet, ViewError> {
        let head = self.ledger.reader().head();
        let deadline = Instant::now() + QUERY_WAIT;
        let found = self.catch_up(head, || Instant::now() > deadline).and_then(|through| {
            let found = self.with_opened(|Opened { files, .. }| {
                let mut ranges = files.having(lists)?;
                ranges.push((files.end().seq, head));
                Ok(SeqSet::union_of(ranges).through(head))
            });
            Ok((through, found?))
        });
        match found {
            Ok((through, _)) if through < head => Err(ViewError::Behind(NAME)),
            Ok((_, seqs)) => Ok(seqs),
            Err(Fault::Ledger(error)) => Err(error.into()),
            Err(Fault::Files(error)) => {
                tracing::warn!(%error, "the text index failed, so a search reads the whole ledger");
                Ok(SeqSet::union_of([(Seq(1), head)]))
            }
        }
    }

    /// Gives the last entry that it has taken.
    fn catch_up(&self, head: Seq, must_stop: impl Fn() -> bool) -> Result<Seq, Fault> {
        loop {
            let through = self.with_opened(|opened| self.step(opened))?;
            if through >= head || must_stop() {
                return Ok(through);
            }
        }
    }

    fn step(&self, Opened { files, cutter }: &mut Opened) -> Result<Seq, Fault> {
        // This comes first: once an erasure is no longer owed, the ledger has lost the content too.
        let erased = self.ledger.owed_entries()?;
        for stored in
            self.ledger.reader().page(cutter.open.end.seq, STEP_ENTRIES, Detail::Unchecked)?
        {
            cutter
                .push(&stored, &erased)
                .into_iter()
                .try_for_each(|stretch| files.push(stretch))?;
        }
        Ok(cutter.open.end.seq.previous())
    }

    fn with_opened<T>(
        &self,
        work: impl FnOnce(&mut Opened) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        let mut guard = self.opened.lock();
        let mut opened = match guard.take() {
            Some(opened) => opened,
            None => {
                let files = Files::open(&self.dir, self.ledger.reader())?;
                Opened { cutter: Cutter::starting_at(files.end()), files }
            }
        };
        let done = work(&mut opened);
        match &done {
            Ok(_) => *guard = Some(opened),
            Err(Fault::Files(error)) if is_lost(error) => fs::remove_dir_all(&self.dir)?,
            Err(_) => {}
        }
        // A long catch-up takes the lock again at once.
        MutexGuard::unlock_fair(guard);
        done
    }
}
