//! The signing key, and the latest checkpoint, which is kept outside RocksDB.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use deedlog_chain::kinds::SignerChanged;
use deedlog_chain::{Checkpoint, KeyError, Seq, SigningKey, VerifierKey, facts};

use parking_lot::Mutex;

use crate::db::Db;
use crate::dir::sync_parent;
use crate::ledger::Start;
use crate::{
    AppendError, DataDir, Detail, OpenError, ReadError, Reader, WriteError, write_atomically,
};

pub(crate) struct Signer {
    checkpoint_path: PathBuf,
    key_path: PathBuf,
    /// None until a follower leads.
    key: Option<SigningKey>,
    pub(crate) latest: Checkpoint,
    /// `latest` and its key, for readers: a change of key holds the signer until it is committed.
    pub(crate) shown: Arc<Mutex<(VerifierKey, Checkpoint)>>,
}

impl Signer {
    /// The key for a new ledger: the one at `path`, or a new one saved there.
    pub(crate) fn first_key(path: &Path) -> Result<SigningKey, OpenError> {
        if let Some(key) = read_key(path)? {
            return Ok(key);
        }
        let key = SigningKey::generate();
        save_key(path, &key)?;
        Ok(key)
    }

    /// Checks the database against the last checkpoint. A ledger that is alone loads its key.
    pub(crate) fn open(
        dir: &DataDir,
        key_path: PathBuf,
        db: &Db,
        first_key: &VerifierKey,
        size: Seq,
        start: Start<'_>,
    ) -> Result<Self, OpenError> {
        let in_force = || settle_key(&key_path, &db.key_at(size, first_key)?);
        let key = matches!(start, Start::Alone).then(in_force).transpose()?;
        let checkpoint_path = dir.checkpoint();
        let latest = match dir.read_checkpoint()? {
            Some(latest) => latest,
            None if matches!(
                start,
                Start::CopyOf(_) | Start::BackupOf(_) | Start::RestoreOf(_)
            ) =>
            {
                let latest = Checkpoint::unsigned(first_key.origin());
                let shown = Arc::new(Mutex::new((first_key.clone(), latest.clone())));
                return Ok(Self { checkpoint_path, key_path, key, latest, shown });
            }
            None if size == Seq(0) => {
                let empty = Checkpoint::sign(&in_force()?, size, db.frontier(size)?.root());
                save(&checkpoint_path, &empty.to_string())?;
                empty
            }
            None => return Err(dir.bad_checkpoint("it is missing")),
        };
        if latest.size > size {
            return Err(OpenError::RolledBack { signed: latest.size, size });
        }
        let signed_by = db.key_at(latest.size, first_key)?;
        latest.check(&signed_by).map_err(|error| dir.bad_checkpoint(error))?;
        if latest.root != db.frontier(latest.size)?.root() {
            return Err(OpenError::Damaged(format!(
                "its first {} entries do not match its checkpoint",
                latest.size
            )));
        }
        let shown = Arc::new(Mutex::new((signed_by, latest.clone())));
        Ok(Self { checkpoint_path, key_path, key, latest, shown })
    }

    /// Loads the key that committed entries have put in force.
    pub(crate) fn take_up(&mut self, in_force: &VerifierKey) -> Result<(), OpenError> {
        self.key = Some(settle_key(&self.key_path, in_force)?);
        Ok(())
    }

    /// A checkpoint of the committed entries, or on a follower the last that it was given.
    pub(crate) fn sign(&mut self, reader: &Reader) -> Result<Checkpoint, WriteError> {
        let marks = reader.marks.borrow().clone();
        if !marks.following {
            self.sign_through(reader, marks.committed)?;
        }
        Ok(self.latest.clone())
    }

    pub(crate) fn sign_through(&mut self, reader: &Reader, size: Seq) -> Result<(), WriteError> {
        match &self.key {
            Some(key) if size > self.latest.size => self
                .keep(key.verifier_key().clone(), Checkpoint::sign(key, size, reader.root(size)?)),
            _ => Ok(()),
        }
    }

    /// Takes a checked checkpoint of the leader's, unless it has a later one.
    pub(crate) fn adopt(
        &mut self,
        signed_by: VerifierKey,
        checkpoint: Checkpoint,
    ) -> Result<(), WriteError> {
        if checkpoint.size > self.latest.size || !self.latest.is_signed() {
            self.keep(signed_by, checkpoint)?;
        }
        Ok(())
    }

    /// A checkpoint is on disk before anyone sees it.
    fn keep(&mut self, signed_by: VerifierKey, checkpoint: Checkpoint) -> Result<(), WriteError> {
        save(&self.checkpoint_path, &checkpoint.to_string())?;
        *self.shown.lock() = (signed_by, checkpoint.clone());
        self.latest = checkpoint;
        Ok(())
    }

    /// Changes to a new key under a new origin. The key is saved beside the old one before `record`
    /// appends the change, so that after a crash at any point the key in force is on disk.
    pub(crate) fn rotate(
        &mut self,
        record: impl FnOnce(&SigningKey, &SigningKey) -> Result<(), WriteError>,
    ) -> Result<(), WriteError> {
        let old = self.key.as_ref().ok_or(AppendError::Follower(None))?;
        let next = SigningKey::generate();
        save_key(&next_path(&self.key_path), &next)?;
        record(old, &next)?;
        self.key = Some(next);
        promote_next(&self.key_path)
    }
}

impl Db {
    /// The key that signs a checkpoint of `size` entries.
    pub(crate) fn key_at(
        &self,
        size: Seq,
        first_key: &VerifierKey,
    ) -> Result<VerifierKey, ReadError> {
        let last_change = self.stream(SignerChanged::STREAM, Seq(1), size, usize::MAX)?.pop();
        last_change.map_or_else(|| Ok(first_key.clone()), |seq| self.key_named_by(seq))
    }

    /// Every key that the first `size` entries have had, in order.
    pub(crate) fn keys_through(
        &self,
        size: Seq,
        first_key: &VerifierKey,
    ) -> Result<Vec<VerifierKey>, ReadError> {
        let changes = self.stream(SignerChanged::STREAM, Seq(1), size, usize::MAX)?;
        let later = changes.into_iter().map(|seq| self.key_named_by(seq));
        [Ok(first_key.clone())].into_iter().chain(later).collect()
    }

    fn key_named_by(&self, seq: Seq) -> Result<VerifierKey, ReadError> {
        let change = facts::decode::<SignerChanged>(&self.get(seq, Detail::Facts)?.record.facts);
        Ok(change.map_err(|error| ReadError::damaged(seq, error))?.verifier_key)
    }
}

/// A promotion changes the origin and keeps the secret, so a file may name an earlier origin.
fn as_wanted(key: &SigningKey, wanted: &VerifierKey) -> Option<SigningKey> {
    Some(key.renamed(wanted)).filter(|key| key.verifier_key() == wanted)
}

fn next_key(path: &Path, wanted: &VerifierKey) -> Result<Option<SigningKey>, OpenError> {
    Ok(read_key(&next_path(path))?.and_then(|key| as_wanted(&key, wanted)))
}

/// Finishes a change of key that was cut short. The old key goes, so the change must be committed.
fn settle_key(path: &Path, wanted: &VerifierKey) -> Result<SigningKey, OpenError> {
    if next_key(path, wanted)?.is_some() {
        promote_next(path)?;
    }
    load_key(path, wanted)
}

pub(crate) fn load_key(path: &Path, wanted: &VerifierKey) -> Result<SigningKey, OpenError> {
    if let Some(key) = next_key(path, wanted)? {
        return Ok(key);
    }
    let problem = match read_key(path)? {
        Some(key) if let Some(key) = as_wanted(&key, wanted) => return Ok(key),
        Some(key) => format!(
            "it is for {}, but this ledger signs as {}; put back the key of that",
            key.verifier_key().origin(),
            wanted.origin()
        ),
        None => {
            "it is missing; put it back, or name its place as signing_key in the config".to_owned()
        }
    };
    Err(OpenError::SigningKey { path: path.to_owned(), problem })
}

fn read_key(path: &Path) -> Result<Option<SigningKey>, OpenError> {
    let bad = |error: KeyError| OpenError::SigningKey {
        path: path.to_owned(),
        problem: format!("{error}; put back a copy of it"),
    };
    match fs::read(path) {
        Ok(bytes) => String::from_utf8_lossy(&bytes).parse().map(Some).map_err(bad),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(source) => Err(OpenError::Io { path: path.to_owned(), source }),
    }
}

fn next_path(path: &Path) -> PathBuf {
    path.with_added_extension("next")
}

fn promote_next(path: &Path) -> Result<(), WriteError> {
    let renamed = fs::rename(next_path(path), path).and_then(|()| sync_parent(path));
    renamed.map_err(|source| WriteError::File { path: path.to_owned(), source })
}

pub(crate) fn save_key(path: &Path, key: &SigningKey) -> Result<(), WriteError> {
    save(path, &format!("{}\n", key.secret()))
}

pub(crate) fn save(path: &Path, text: &str) -> Result<(), WriteError> {
    write_atomically(path, text.as_bytes())
        .map_err(|source| WriteError::File { path: path.to_owned(), source })
}
