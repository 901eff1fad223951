//! A ledger as one of several copies: it follows by copying entries, and appends only while it leads.

use deedlog_chain::kinds::SignerChanged;
use deedlog_chain::{Checkpoint, Seq, SigningKey, VerifierKey, facts};
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::append::prepare;
use crate::ledger::{Start, signer_changed};
use crate::writer::Job;
use crate::{
    AppendError, CopyError, DataDir, Ledger, Link, NewEvent, OpenError, Options, ReadError, Reader,
    Stored, WriteError,
};

impl Ledger {
    /// Opens the ledger as a follower, which needs no signing key. A directory that holds no entry
    /// becomes a copy of the ledger that began with `first_key`, or else starts a ledger of its own.
    pub fn open_member(
        dir: &DataDir,
        options: Options,
        first_key: Option<&VerifierKey>,
    ) -> Result<Self, OpenError> {
        dir.check_writable()?;
        Self::start(dir, options, first_key.map_or(Start::Member, Start::CopyOf))
    }

    /// Whether it takes appends and signs. A ledger that was opened alone does.
    pub fn leads(&self) -> bool {
        !self.marks.borrow().following
    }

    /// Returns once [`Ledger::leads`] is `leads`.
    pub async fn wait_for_role(&self, leads: bool) {
        let _ = self.following.subscribe().wait_for(|following| *following != leads).await;
    }

    /// Takes no more appends, and signs no more. Appends that wait to be committed fail, though
    /// their entries stay until it is known whether the next leader has them.
    pub fn follow(&self) {
        self.set_following(true);
    }

    fn set_following(&self, following: bool) {
        self.marks.send_modify(|marks| {
            marks.following = following;
            marks.cuts += u64::from(following);
            self.following.send_replace(following);
        });
    }

    /// Says where a follower sends those who want to write: see [`AppendError::Follower`].
    pub fn point_to_leader(&self, url: Option<String>) {
        self.marks.send_if_modified(|marks| {
            marks.leader = url;
            // Nobody waits for it.
            false
        });
    }

    /// See [`Marks::replicating`](crate::Marks::replicating).
    pub fn is_replicating(&self) -> bool {
        self.marks.borrow().replicating
    }

    /// Returns once entry `seq` is synced, or is among those that [`Ledger::uncommitted`] gives.
    pub async fn wait_for_chained(&self, seq: Seq) {
        if self.synced_reader().head() < seq {
            self.backlog.wait_for(seq).await;
        }
    }

    /// Whole batches from entry `from` on, up to the one that passes `bytes`. The last of them may
    /// still be on their way to the disk. Empty where entry `from` is not in memory.
    pub fn uncommitted(&self, from: Seq, bytes: usize) -> Vec<Link> {
        self.backlog.batches(from, bytes)
    }

    /// A leader whose replica takes nothing steps down, so this wait has an end.
    pub(crate) async fn room_for_bulk(
        &self,
        bytes: usize,
    ) -> Result<OwnedSemaphorePermit, AppendError> {
        tokio::select! {
            room = self.backlog.room_for_bulk(bytes) => room.ok_or(AppendError::Closed),
            () = self.wait_for_role(false) => Err(self.marks().refusal()),
        }
    }

    /// Signs what is committed, and takes appends from then on. Blocks on the disk.
    pub fn lead(&self) -> Result<(), OpenError> {
        let mut signer = self.signer.lock();
        let size = self.reader().head();
        signer.take_up(&self.reader().db.key_at(size, self.first_key())?)?;
        signer.sign_through(self.reader(), size)?;
        self.set_following(false);
        Ok(())
    }

    /// Whether the key file holds the key in force, without which it cannot lead.
    pub fn check_signing_key(&self) -> Result<(), OpenError> {
        self.signing_key().map(drop)
    }

    pub(crate) fn signing_key(&self) -> Result<SigningKey, OpenError> {
        let in_force = self.reader().db.key_at(self.marks().synced, self.first_key())?;
        crate::signer::load_key(&self.key_path, &in_force)
    }

    /// Reads up to the synced mark. It is for replication alone: what it gives may be cut back.
    pub fn synced_reader(&self) -> Reader {
        Reader { uncommitted: true, ..self.reader().clone() }
    }

    /// Appends the event by which a follower asks to lead, and returns its seq once it is synced.
    /// With `new_origin` a change of signer goes before it: the same key under another name, so
    /// that every member that could sign still can.
    pub async fn claim(
        &self,
        actor: &str,
        event: NewEvent,
        new_origin: bool,
    ) -> Result<Seq, OpenError> {
        self.check_signing_key()?;
        let change = new_origin.then(|| self.new_origin()).transpose()?;
        self.append_as_follower(actor, change.into_iter().chain([event]).collect()).await
    }

    /// The change of signer to the same key under another name.
    pub(crate) fn new_origin(&self) -> Result<NewEvent, OpenError> {
        let key = self.signing_key()?;
        let next = key.renamed(SigningKey::generate().verifier_key());
        Ok(signer_changed(&SignerChanged::new(&key, next.verifier_key())))
    }

    pub(crate) async fn append_as_follower(
        &self,
        actor: &str,
        events: Vec<NewEvent>,
    ) -> Result<Seq, OpenError> {
        let claimed = async {
            let events = prepare(actor, events)?;
            let (reply, placed) = oneshot::channel();
            self.send(Job::Append { events, reply, room: None, bulk_room: None })?;
            let (positions, _) = placed.await.map_err(|_| AppendError::Closed)??;
            Ok::<_, AppendError>(positions.last().map_or(Seq(0), |last| last.seq))
        };
        Ok(claimed.await.map_err(WriteError::from)?)
    }

    /// Commits a leader's entries, which are whole batches in order, after checking each one.
    /// Those that it holds already are compared. Nothing is written unless all of them pass.
    pub async fn copy(&self, entries: &[Stored]) -> Result<(), CopyError> {
        let marks = self.marks();
        let held = self.synced_reader();
        let above = |mark| entries.partition_point(|stored| stored.record.seq <= mark);
        let (known, new) = entries.split_at(above(marks.committed));
        if let Some(last) = known.last()
            && held.hash(last.record.seq)? != last.hash
        {
            return Err(CopyError::fork(last.record.seq, "this node holds another in its place"));
        }
        self.check_continues(marks.committed, new)?;
        let (in_tail, new) = new.split_at(above(marks.synced) - known.len());
        for (index, stored) in in_tail.iter().enumerate() {
            if stored.ends_batch || index + 1 == in_tail.len() {
                if held.hash(stored.record.seq)? != stored.hash {
                    return Err(CopyError::Diverged);
                }
                self.commit_to(stored.record.seq);
            }
        }
        if new.is_empty() {
            return Ok(());
        }
        let (reply, copied) = oneshot::channel();
        self.send(Job::Copy { entries: new.to_vec(), reply })?;
        Ok(copied.await.map_err(|_| AppendError::Closed)??)
    }

    fn check_continues(&self, mut seq: Seq, entries: &[Stored]) -> Result<(), CopyError> {
        let Some(last) = entries.last() else { return Ok(()) };
        if !last.ends_batch {
            return Err(CopyError::fork(last.record.seq, "it does not end its batch"));
        }
        let db = &self.reader().db;
        let (mut hash, mut time_us) = db.link(seq, self.genesis())?;
        let mut key = db.key_at(seq, self.first_key())?;
        for stored in entries {
            seq = seq.next();
            let checked = stored.check_link(seq, &hash).and_then(|()| stored.check_content());
            checked.map_err(|error| CopyError::fork(seq, error))?;
            if stored.record.time_us < time_us {
                return Err(CopyError::fork(seq, "it is older than the entry before"));
            }
            if stored.record.kind == SignerChanged::KIND {
                let change = facts::decode::<SignerChanged>(&stored.record.facts).ok();
                key = change.filter(|change| change.is_from(&key)).map_or_else(
                    || {
                        Err(CopyError::fork(
                            seq,
                            format!("{key} did not sign this change of signer"),
                        ))
                    },
                    |change| Ok(change.verifier_key),
                )?;
            }
            hash = stored.hash;
            time_us = stored.record.time_us;
        }
        Ok(())
    }

    /// Keeps a leader's checkpoint of committed entries as its own latest, if it is of this history
    /// and signed by `trusted` or a successor. Blocks on the disk.
    pub fn adopt(
        &self,
        checkpoint: Checkpoint,
        trusted: Option<&VerifierKey>,
    ) -> Result<(), CopyError> {
        let reader = self.reader();
        let size = checkpoint.size;
        let root = reader.root(size)?;
        let mut keys = reader.db.keys_through(size, self.first_key())?;
        let bad = |problem| CopyError::Fork(format!("the checkpoint of {size} entries: {problem}"));
        if let Some(trusted) = trusted.filter(|trusted| !keys.contains(trusted)) {
            return Err(bad(format!("it is not signed by {trusted} or a successor")));
        }
        let key = keys.pop().unwrap_or_else(|| self.first_key().clone());
        checkpoint.check(&key).map_err(|error| bad(error.to_string()))?;
        if checkpoint.root != root {
            return Err(bad("its root is not that of this node's entries".into()));
        }
        Ok(self.signer.lock().adopt(key, checkpoint)?)
    }

    /// Every key that the ledger has had, from the first.
    pub fn signers(&self) -> Result<Vec<VerifierKey>, ReadError> {
        self.reader().db.keys_through(self.reader().head(), self.first_key())
    }

    /// An erasure that copied entries cite, and that it has not reached. Until it has, its history
    /// does not verify.
    pub fn awaited_erasure(&self) -> Result<Option<Seq>, ReadError> {
        let cited = self.reader().db.note(crate::db::Note::Cited)?;
        Ok(Some(cited).filter(|cited| *cited > self.reader().head()))
    }
}
