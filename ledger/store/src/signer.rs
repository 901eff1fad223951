//! The signing key, and the latest checkpoint, which is kept outside RocksDB.

use std::path::{Path, PathBuf};
use std::{fs, io};

use deedlog_chain::kinds::SignerChanged;
use deedlog_chain::{Checkpoint, Seq, SigningKey, VerifierKey, facts};

use crate::db::Db;
use crate::dir::sync_parent;
use crate::{DataDir, Detail, OpenError, ReadError, Reader, WriteError, write_atomically};

pub(crate) struct Signer {
    checkpoint_path: PathBuf,
    key_path: PathBuf,
    pub(crate) key: SigningKey,
    pub(crate) latest: Checkpoint,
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

    /// Loads the key in force, and checks the database against the last checkpoint.
    pub(crate) fn open(
        dir: &DataDir,
        key_path: PathBuf,
        db: &Db,
        first_key: &VerifierKey,
        size: Seq,
    ) -> Result<Self, OpenError> {
        let key = load_key(&key_path, &db.key_at(size, first_key)?)?;
        let latest = match dir.read_checkpoint()? {
            Some(latest) => latest,
            None if size == Seq(0) => {
                let empty = Checkpoint::sign(&key, size, db.frontier(size)?.root());
                save(&dir.checkpoint(), &empty.to_string())?;
                empty
            }
            None => return Err(dir.bad_checkpoint("it is missing")),
        };
        if latest.size > size {
            return Err(OpenError::RolledBack { signed: latest.size, size });
        }
        latest
            .check(&db.key_at(latest.size, first_key)?)
            .map_err(|error| dir.bad_checkpoint(error))?;
        if latest.root != db.frontier(latest.size)?.root() {
            return Err(OpenError::Damaged(format!(
                "its first {} entries do not match its checkpoint",
                latest.size
            )));
        }
        Ok(Self { checkpoint_path: dir.checkpoint(), key_path, key, latest })
    }

    /// A checkpoint of the committed entries. It is on disk before anyone sees it.
    pub(crate) fn sign(&mut self, reader: &Reader) -> Result<Checkpoint, WriteError> {
        let size = reader.head();
        if size > self.latest.size {
            let checkpoint = Checkpoint::sign(&self.key, size, reader.root(size)?);
            save(&self.checkpoint_path, &checkpoint.to_string())?;
            self.latest = checkpoint;
        }
        Ok(self.latest.clone())
    }

    /// Changes to a new key under a new origin. The key is saved beside the old one before `record`
    /// appends the change, so that after a crash at any point the key in force is on disk.
    pub(crate) fn rotate(
        &mut self,
        record: impl FnOnce(&SignerChanged) -> Result<(), WriteError>,
    ) -> Result<(), WriteError> {
        let next = SigningKey::generate();
        save_key(&next_path(&self.key_path), &next)?;
        record(&SignerChanged::new(&self.key, next.verifier_key()))?;
        self.key = next;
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
        let Some(seq) = self.stream(SignerChanged::STREAM, Seq(1), size, usize::MAX)?.pop() else {
            return Ok(first_key.clone());
        };
        let change = facts::decode::<SignerChanged>(&self.get(seq, Detail::Facts)?.record.facts);
        Ok(change.map_err(|error| ReadError::damaged(seq, error))?.verifier_key)
    }
}

fn load_key(path: &Path, wanted: &VerifierKey) -> Result<SigningKey, OpenError> {
    let is_wanted = |key: &SigningKey| key.verifier_key() == wanted;
    if let Some(key) = read_key(&next_path(path))?.filter(is_wanted) {
        promote_next(path)?;
        return Ok(key);
    }
    let problem = match read_key(path)? {
        Some(key) if is_wanted(&key) => return Ok(key),
        Some(key) => format!(
            "it is for {}, but this ledger signs as {}",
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
    let bad = |problem: String| OpenError::SigningKey { path: path.to_owned(), problem };
    match fs::read_to_string(path) {
        Ok(text) => text.parse::<SigningKey>().map(Some).map_err(|error| bad(error.to_string())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(bad(error.to_string())),
    }
}

fn next_path(path: &Path) -> PathBuf {
    path.with_added_extension("next")
}

fn promote_next(path: &Path) -> Result<(), WriteError> {
    let renamed = fs::rename(next_path(path), path).and_then(|()| sync_parent(path));
    renamed.map_err(|source| WriteError::File { path: path.to_owned(), source })
}

fn save_key(path: &Path, key: &SigningKey) -> Result<(), WriteError> {
    save(path, &format!("{}\n", key.secret()))
}

fn save(path: &Path, text: &str) -> Result<(), WriteError> {
    write_atomically(path, text.as_bytes())
        .map_err(|source| WriteError::File { path: path.to_owned(), source })
}
