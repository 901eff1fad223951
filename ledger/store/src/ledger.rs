//! The open ledger: its threads, its marks, and the way in to the writer.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use deedlog_chain::kinds::SignerChanged;
use deedlog_chain::{Checkpoint, Hash, Seq, SeqSet, VerifierKey, facts};
use deedlog_seal::Key;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, oneshot, watch};

use crate::append::{batch_bytes, overloaded, prepare};
use crate::backlog::{Backlog, is_bulk};
use crate::compression::Chooser;
use crate::db::{Db, Note, Tuning};
use crate::signer::Signer;
use crate::writer::{Job, Placed, Queue, Tip, Writer};
use crate::{
    AppendError, DataDir, MAX_BATCH_BYTES, NewEvent, OpenError, Position, ReadError, Reader,
    Stored, WriteError,
};

const QUEUE_BYTES: usize = 2 * MAX_BATCH_BYTES;
/// How long an append waits for room in the queue before it is told to try again.
const QUEUE_WAIT: Duration = Duration::from_secs(5);
const SIGN_EVERY: Duration = Duration::from_millis(500);

#[derive(Debug, Clone)]
pub struct Options {
    /// Where the signing key is kept, if not in the data directory.
    pub signing_key: Option<PathBuf>,
    pub compression: bool,
    /// Microseconds since 1970 UTC.
    pub clock_us: fn() -> i64,
}

impl Default for Options {
    fn default() -> Self {
        let clock_us = deedlog_events::time::now_us;
        Self { signing_key: None, compression: true, clock_us }
    }
}

/// How far the ledger has come.
#[derive(Debug, Clone, Default)]
pub struct Marks {
    /// The last entry on disk.
    pub synced: Seq,
    /// The last entry that may be acknowledged, shown or signed.
    pub committed: Seq,
    /// Syncs since it was opened.
    pub syncs: u64,
    /// Why it takes no more writes.
    pub failure: Option<String>,
    /// Whether a synced entry is committed only by [`Ledger::commit_to`]. Each `ledger.leader`
    /// entry sets this, for itself and those after it. A ledger that is opened alone starts without.
    pub replicating: bool,
    /// On a follower: the URL of the leader that it hears, empty if that has none.
    pub(crate) leader: Option<String>,
    /// Raised by whatever fails the appends that wait to be committed.
    pub(crate) cuts: u64,
    pub(crate) following: bool,
    pub(crate) closed: bool,
}

impl Marks {
    /// What a follower says to a write.
    pub fn refusal(&self) -> AppendError {
        AppendError::Follower(self.leader.clone())
    }
}

/// As what a ledger is opened.
#[derive(Clone, Copy)]
pub(crate) enum Start<'a> {
    Alone,
    Member,
    /// A member whose ledger began elsewhere, with this key.
    CopyOf(&'a VerifierKey),
    /// A backup of such a ledger. It has no replica, whatever its terms say.
    BackupOf(&'a VerifierKey),
    /// The same, for a directory on which a node will run.
    RestoreOf(&'a VerifierKey),
}

/// A data directory's ledger, open for writing. Dropping it closes it.
pub struct Ledger {
    reader: Reader,
    first_key: VerifierKey,
    pub(crate) key_path: PathBuf,
    pub(crate) marks: watch::Sender<Marks>,
    /// As in the marks, for those who would otherwise be woken by every append.
    pub(crate) following: watch::Sender<bool>,
    jobs: Arc<Queue>,
    room: Arc<Semaphore>,
    pub(crate) backlog: Arc<Backlog>,
    pub(crate) signer: Arc<Mutex<Signer>>,
    signed: Arc<Mutex<(VerifierKey, Checkpoint)>>,
    pub(crate) secret: OnceLock<Key>,
    erasing: Mutex<()>,
    threads: Mutex<Option<Threads>>,
}

struct Threads {
    writer: JoinHandle<()>,
    signer: JoinHandle<()>,
    stop_signer: mpsc::Sender<()>,
}

impl Ledger {
    /// Opens the ledger, or starts one. Refuses one that is behind its own checkpoint.
    pub fn open(dir: &DataDir, options: Options) -> Result<Self, OpenError> {
        dir.check_writable()?;
        Self::start(dir, options, Start::Alone)
    }

    pub(crate) fn start(
        dir: &DataDir,
        options: Options,
        start: Start<'_>,
    ) -> Result<Self, OpenError> {
        dir.create()?;
        let tuning = Tuning {
            compression: options.compression,
            is_backup: matches!(start, Start::BackupOf(_)),
        };
        let db = Arc::new(Db::open(&dir.ledger(), tuning)?);
        dir.remove_half_written();
        let key_path = options.signing_key.clone().unwrap_or_else(|| dir.signing_key());
        let first_key = first_key(dir, &db, &key_path, start)?;
        let synced = db.last_seq()?;
        let signer = Signer::open(dir, key_path.clone(), &db, &first_key, synced, start)?;
        let genesis = Hash::genesis(first_key.origin());
        let mut tip = Tip::load(&db, synced, genesis)?;
        tip.replicating &= matches!(start, Start::Member | Start::CopyOf(_));
        let replicating = tip.replicating;
        let committed = if replicating {
            db.note(Note::Committed)?.clamp(signer.latest.size, synced)
        } else {
            synced
        };
        let following = !matches!(start, Start::Alone);
        let (marks, watcher) =
            watch::channel(Marks { synced, committed, replicating, following, ..Marks::default() });
        let backlog = Arc::new(Backlog::new());
        let writer = Writer {
            db: Arc::clone(&db),
            genesis,
            tip,
            marks: marks.clone(),
            backlog: Arc::clone(&backlog),
            may_replicate: !matches!(start, Start::BackupOf(_) | Start::RestoreOf(_)),
            compression: options.compression.then(Chooser::new),
            options,
        };
        let reader = Reader { db, marks: watcher, uncommitted: false };
        let signed = Arc::clone(&signer.shown);
        let signer = Arc::new(Mutex::new(signer));

        let jobs = Queue::new(writer);
        let queue = Arc::clone(&jobs);
        let (stop_signer, stopped) = mpsc::channel();
        let to_sign = reader.clone();
        let by = Arc::clone(&signer);
        let named = |name: &str| thread::Builder::new().name(name.to_owned());
        let threads = Threads {
            writer: named("ledger-writer")
                .spawn(move || queue.run())
                .map_err(OpenError::io(dir.path()))?,
            signer: named("ledger-signer")
                .spawn(move || keep_signing(&by, &to_sign, &stopped))
                .map_err(OpenError::io(dir.path()))?,
            stop_signer,
        };
        let room = Arc::new(Semaphore::new(QUEUE_BYTES));
        Ok(Self {
            reader,
            first_key,
            key_path,
            marks,
            following: watch::Sender::new(following),
            jobs,
            room,
            backlog,
            signer,
            signed,
            secret: OnceLock::new(),
            erasing: Mutex::new(()),
            threads: Mutex::new(Some(threads)),
        })
    }

    pub fn reader(&self) -> &Reader {
        &self.reader
    }

    pub fn marks(&self) -> Marks {
        self.marks.borrow().clone()
    }

    /// The key that the ledger began with. Its name is the first origin.
    pub fn first_key(&self) -> &VerifierKey {
        &self.first_key
    }

    /// hash(0).
    pub fn genesis(&self) -> Hash {
        Hash::genesis(self.first_key.origin())
    }

    pub(crate) fn send(&self, job: Job) -> Result<(), AppendError> {
        self.jobs.push(job)
    }

    /// The last checkpoint, and the key that signed it. It never waits for the signer.
    pub fn signed(&self) -> (VerifierKey, Checkpoint) {
        self.signed.lock().clone()
    }

    /// Appends all of the events or none, and returns once they are synced and committed.
    /// A repeated id returns its first position.
    pub async fn append(
        &self,
        actor: &str,
        events: Vec<NewEvent>,
    ) -> Result<Vec<Position>, AppendError> {
        self.submit(actor, events).await?.committed().await
    }

    /// Queues an append. Batches enter the ledger in the order in which this returned for them.
    pub async fn submit(&self, actor: &str, events: Vec<NewEvent>) -> Result<Pending, AppendError> {
        let began = Instant::now();
        let bytes = batch_bytes(&events)?;
        let must_queue = self.is_replicating() && is_bulk(&events, bytes);
        let events = prepare(actor, events)?;
        let bulk_room = if must_queue { Some(self.room_for_bulk(bytes).await?) } else { None };
        let room = Arc::clone(&self.room).acquire_many_owned(bytes as u32);
        let room = tokio::time::timeout(QUEUE_WAIT, room).await.map_err(|_| overloaded())?;
        let room = room.map_err(|_| AppendError::Closed)?;
        let (reply, placed) = oneshot::channel();
        self.send(Job::Append { events, reply, room: Some(room), bulk_room })?;
        Ok(Pending { placed, reader: self.reader.clone(), began })
    }

    /// Raises the committed mark, at most to the synced one.
    pub fn commit_to(&self, seq: Seq) {
        self.marks.send_modify(|marks| marks.committed = seq.clamp(marks.committed, marks.synced));
        self.backlog.release_through(self.reader.head());
    }

    /// Removes the entries above the committed mark and returns them. Their appends fail.
    pub async fn cut_back(&self) -> Result<Vec<Stored>, AppendError> {
        let (reply, tail) = oneshot::channel();
        self.send(Job::CutBack { reply })?;
        tail.await.map_err(|_| AppendError::Closed)?
    }

    /// A checkpoint of all that is committed, or on a follower the last that it adopted. Blocks on
    /// the disk.
    pub fn checkpoint(&self) -> Result<Checkpoint, WriteError> {
        self.signer.lock().sign(&self.reader)
    }

    /// Changes to a new key under a new origin, and signs with it. Call it on a blocking thread
    /// of a tokio runtime.
    pub fn rotate_key(&self, actor: &str) -> Result<VerifierKey, WriteError> {
        let mut signer = self.signer.lock();
        signer.rotate(|old, next| {
            let change = signer_changed(&SignerChanged::new(old, next.verifier_key()));
            let appended = self.append(actor, vec![self.hand_over_secret(old, next)?, change]);
            tokio::runtime::Handle::current().block_on(appended)?;
            Ok(())
        })?;
        signer.sign_through(&self.reader, self.reader.head())?;
        Ok(self.signed().0)
    }

    /// The `ledger.erased` entries whose content may still be in the database's files.
    pub fn owed_erasures(&self) -> Result<Vec<Seq>, ReadError> {
        self.reader.db.owed_erasures(self.reader.head())
    }

    /// The entries that those erasures name.
    pub fn owed_entries(&self) -> Result<SeqSet, ReadError> {
        let owed = self.reader.db.owed_with_seqs(self.reader.head())?;
        Ok(SeqSet::union_of(owed.iter().flat_map(|(_, seqs)| seqs.ranges()).copied()))
    }

    /// The last `ledger.erased` entry whose content is gone from the database's files.
    pub fn erased_through(&self) -> Result<Seq, ReadError> {
        self.reader.db.note(Note::ErasedThrough)
    }

    /// Signs the `ledger.erased` entries appended so far, then removes what they name from every
    /// file of the database. Blocks until it is gone.
    pub fn carry_out_erasures(&self) -> Result<(), WriteError> {
        self.carry_out_erasures_through(Seq(u64::MAX), &|_, _| ())
    }

    /// As [`Ledger::carry_out_erasures`], leaving those after entry `last` owed.
    /// `progress` is told how many blocks are done, of how many.
    pub fn carry_out_erasures_through(
        &self,
        last: Seq,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<(), WriteError> {
        let _guard = self.erasing.lock();
        self.reader.db.carry_out_erasures(self.checkpoint()?.size.min(last), progress)
    }

    /// Writes what is queued, signs it, and takes no more.
    pub fn close(&self) -> Result<(), WriteError> {
        let Some(threads) = self.threads.lock().take() else { return Ok(()) };
        self.room.close();
        self.backlog.close();
        let _ = self.send(Job::Stop);
        drop(threads.stop_signer);
        let _ = (threads.writer.join(), threads.signer.join());
        self.marks.send_modify(|marks| marks.closed = true);
        // If this fails, the next start does it.
        let _ = self.reader.db.flush_long_log();
        self.checkpoint().map(drop)
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        if let Err(error) = self.close() {
            tracing::error!(%error, "the last checkpoint was not written");
        }
    }
}

/// The key that the ledger began with. One that holds no entry takes that of the ledger it copies.
fn first_key(
    dir: &DataDir,
    db: &Db,
    key_path: &Path,
    start: Start<'_>,
) -> Result<VerifierKey, OpenError> {
    let copied = if let Start::CopyOf(key) | Start::BackupOf(key) | Start::RestoreOf(key) = start {
        Some(key)
    } else {
        None
    };
    if let Some(key) = db.first_key()?
        && (copied.is_none_or(|copied| *copied == key) || db.last_seq()? > Seq(0))
    {
        return Ok(key);
    }
    match dir.read_checkpoint()? {
        Some(latest) if latest.size > Seq(0) => {
            return Err(OpenError::RolledBack { signed: latest.size, size: Seq(0) });
        }
        Some(_) if copied.is_some() => {
            std::fs::remove_file(dir.checkpoint()).map_err(OpenError::io(dir.checkpoint()))?;
        }
        _ => {}
    }
    let key = match copied {
        Some(key) => key.clone(),
        None => Signer::first_key(key_path)?.verifier_key().clone(),
    };
    db.initialise(&key)?;
    Ok(key)
}

pub(crate) fn signer_changed(change: &SignerChanged) -> NewEvent {
    NewEvent {
        kind: SignerChanged::KIND.into(),
        stream: SignerChanged::STREAM.into(),
        facts: facts::encode(change).into(),
        ..NewEvent::default()
    }
}

fn keep_signing(signer: &Mutex<Signer>, reader: &Reader, stop: &mpsc::Receiver<()>) {
    let mut failing = false;
    loop {
        let signed = signer.lock().sign(reader);
        if let (Err(error), false) = (&signed, failing) {
            tracing::error!(%error, "cannot sign a checkpoint");
        }
        failing = signed.is_err();
        if stop.recv_timeout(SIGN_EVERY) != Err(RecvTimeoutError::Timeout) {
            return;
        }
    }
}

/// An append that is queued. Dropping it does not take the append back.
pub struct Pending {
    placed: oneshot::Receiver<Placed>,
    reader: Reader,
    began: Instant,
}

impl Pending {
    /// The events' positions, once they are synced and committed.
    pub async fn committed(mut self) -> Result<Vec<Position>, AppendError> {
        let (positions, cuts) = self.placed.await.map_err(|_| AppendError::Closed)??;
        let Some(last) = positions.iter().max_by_key(|position| position.seq) else {
            return Ok(positions);
        };
        let settled =
            |marks: &Marks| marks.committed >= last.seq || marks.cuts != cuts || marks.closed;
        let marks =
            self.reader.marks.wait_for(settled).await.map_err(|_| AppendError::Closed)?.clone();
        metrics::histogram!("deedlog_append_seconds").record(self.began.elapsed());
        if marks.cuts == cuts {
            return if marks.committed >= last.seq {
                Ok(positions)
            } else {
                Err(AppendError::Closed)
            };
        }
        // It was committed before the cut, unless its seq is now free or another entry's.
        match self.reader.hash(last.seq) {
            Ok(hash) if hash == last.hash => Ok(positions),
            Ok(_) | Err(ReadError::NotFound { .. }) if marks.following => Err(marks.refusal()),
            Ok(_) | Err(ReadError::NotFound { .. }) => Err(AppendError::CutBack),
            Err(error) => Err(error.into()),
        }
    }
}
