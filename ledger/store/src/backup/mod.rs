//! Backups, and restoring them. Both copy entries as a follower does, and never files: so the copy
//! is verified, its indexes are made afresh, and it holds no remains of what was erased.

mod recovery_key;
mod restore;
mod target;
mod update;

use std::path::{Path, PathBuf};
use std::{fs, io};

use deedlog_chain::{Failure, Seq, SigningKey, Trust, Verified, Verifier, VerifierKey};
use rocksdb::WriteBatch;

use self::recovery_key::RecoveryKey;
pub use self::restore::Restoring;
use self::target::Target;
use crate::db::Note;
use crate::ledger::Start;
use crate::signer::{load_key, save};
use crate::{
    CopyError, DataDir, Detail, Ledger, OpenError, Options, ReadError, Snapshot, Stored, WriteError,
};

/// Entries are copied, and synced, in writes of about this size.
const WRITE_BYTES: usize = 4 * 1024 * 1024;
const WITHOUT_KEY: &str = "Without it, --new-ledger starts a ledger that cites this backup";

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error(
        "{0} is not empty, and nothing is overwritten. Move it aside, or name another directory"
    )]
    Occupied(PathBuf),
    #[error("{0} is a backup of another history, or is ahead of this one. Name another directory")]
    OtherHistory(PathBuf),
    #[error("{0} is not a backup: `deedlog backup` makes one")]
    NotABackup(PathBuf),
    #[error(
        "the backup holds no signing key, or a damaged one. Name the ledger's key file with --signing-key. {WITHOUT_KEY}"
    )]
    NoKey,
    #[error(
        "the backup's signing key is sealed, and there is no recovery key at {0}. Name your copy with --recovery-key. {WITHOUT_KEY}"
    )]
    NoRecoveryKey(PathBuf),
    #[error(
        "{0} does not open the backup's signing key: it is another recovery key, or that file is damaged. Name the right one with --recovery-key. {WITHOUT_KEY}"
    )]
    WrongRecoveryKey(PathBuf),
    #[error(
        "this backup was made under another recovery key than {0}, and a restore would need that one. Name it with --recovery-key, or back up to another directory"
    )]
    OtherRecoveryKey(PathBuf),
    #[error("{0} is not a recovery key; put back a copy of it")]
    NotARecoveryKey(PathBuf),
    #[error(
        "cannot save a recovery key as {path}: {source}. Name a place outside the data directory with --recovery-key, and try again"
    )]
    RecoveryKeyNotSaved { path: PathBuf, source: io::Error },
    #[error("a new ledger needs a signing key of its own, and {0} holds one. Move that aside")]
    KeyInTheWay(PathBuf),
    #[error("the history does not verify: {0}. Restore a backup that does")]
    Wrong(Failure),
    #[error("{0}")]
    Unread(Failure),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Write(WriteError),
    #[error(
        "the copy was not written: {0}. Free or mend the disk that it was to go to, then try again"
    )]
    Copy(String),
}

impl From<Failure> for BackupError {
    fn from(failure: Failure) -> Self {
        if failure.is_unread { Self::Unread(failure) } else { Self::Wrong(failure) }
    }
}

impl BackupError {
    fn not_copied(cause: String) -> Self {
        if crate::is_shortage(&cause) {
            return OpenError::from(crate::ReadError::Shortage(cause)).into();
        }
        Self::Copy(cause)
    }
}

impl From<WriteError> for BackupError {
    fn from(error: WriteError) -> Self {
        match error {
            WriteError::Storage(cause) => Self::not_copied(cause.into_string()),
            WriteError::Append(crate::AppendError::Failed(cause)) => Self::not_copied(cause),
            other => Self::Write(other),
        }
    }
}

impl From<CopyError> for BackupError {
    fn from(error: CopyError) -> Self {
        match error {
            CopyError::Append(crate::AppendError::Failed(cause)) => Self::not_copied(cause),
            CopyError::Write(error) => error.into(),
            CopyError::Read(error) => OpenError::from(error).into(),
            CopyError::Append(error) => Self::Copy(error.to_string()),
            CopyError::Fork(_) | CopyError::Diverged => Self::Wrong(Failure::whole(error)),
        }
    }
}

/// A ledger as it stood at one moment, to be backed up or restored.
pub struct Original {
    dir: DataDir,
    snapshot: Snapshot,
    witnessed: Option<String>,
}

pub struct BackedUp {
    pub entries: u64,
    /// How many of them the backup did not have before.
    pub added: u64,
    /// The size of its checkpoint, and the key that signed that.
    pub signed: Seq,
    pub signer: VerifierKey,
    pub holds_signing_key: bool,
}

impl Original {
    /// Opens a data directory or a backup, and changes neither.
    pub fn open(dir: &DataDir) -> Result<Self, OpenError> {
        // Read first, so that it cannot be ahead of the entries.
        let witnessed = read(&dir.witnessed())?;
        Ok(Self { dir: dir.clone(), snapshot: Snapshot::open(dir)?, witnessed })
    }

    pub fn size(&self) -> Seq {
        self.snapshot.reader.head()
    }

    /// Writes a backup to `to`, which is absent or empty, or brings an earlier one there up to date.
    /// It is on disk when this returns. `progress` is told of each entry that is copied.
    /// The signing key goes with it only where the data directory holds that, and only sealed.
    pub async fn back_up(
        &self,
        to: &DataDir,
        recovery_key: &Path,
        progress: impl FnMut(Seq),
    ) -> Result<BackedUp, BackupError> {
        let sealed_key = match self.own_signing_key()? {
            Some(key) => {
                let earlier =
                    read(&to.sealed_key())?.filter(|_| to.is_backup()).unwrap_or_default();
                Some(RecoveryKey::for_backup(recovery_key, &earlier)?.seal_once(&key, &earlier))
            }
            None => read(&self.dir.sealed_key())?,
        };
        let before = match to.is_backup() {
            true => self.update(to, sealed_key.as_deref(), progress).await?,
            false => {
                self.back_up_afresh(to, sealed_key.as_deref(), progress).await.map(|()| Seq(0))?
            }
        };
        Ok(BackedUp {
            entries: self.size().0,
            added: self.size().0 - before.0,
            signed: self.snapshot.claim.checkpoint.size,
            signer: self.snapshot.signer().map_err(OpenError::from)?,
            holds_signing_key: sealed_key.is_some(),
        })
    }

    async fn back_up_afresh(
        &self,
        to: &DataDir,
        sealed_key: Option<&str>,
        progress: impl FnMut(Seq),
    ) -> Result<(), BackupError> {
        let target = Target::begin(to)?;
        let copy =
            Ledger::start(to, Options::default(), Start::BackupOf(&self.snapshot.claim.first_key))?;
        self.copy_all(&copy, to, progress).await?;
        update::settle(copy)?;
        if let Some(sealed) = sealed_key {
            save(&to.sealed_key(), sealed)?;
        }
        save(&to.backup_mark(), &format!("{}\n", self.size()))?;
        Ok(target.finish()?)
    }

    async fn copy_all(
        &self,
        ledger: &Ledger,
        to: &DataDir,
        progress: impl FnMut(Seq),
    ) -> Result<Verified, BackupError> {
        let verifier = Verifier::new(self.snapshot.claim.clone(), Trust::default())?;
        let verified = self.copy_after(Seq(0), verifier, ledger, to, progress).await?;
        // It never had what those erasures name.
        let mut notes = WriteBatch::default();
        let erased = self.snapshot.reader.db.note(Note::ErasedThrough).map_err(OpenError::from)?;
        Note::ErasedThrough.put(&mut notes, erased);
        ledger.reader().db.write_synced(notes).map_err(WriteError::from)?;
        Ok(verified)
    }

    /// Copies the entries after `last`, as the verifier passes them, and then the checkpoints.
    async fn copy_after(
        &self,
        last: Seq,
        mut verifier: Verifier,
        ledger: &Ledger,
        to: &DataDir,
        mut progress: impl FnMut(Seq),
    ) -> Result<Verified, BackupError> {
        let mut waiting = Vec::new();
        let mut bytes = 0;
        for stored in self.entries_after(last) {
            let stored = stored?;
            verifier.push(&stored)?;
            progress(stored.record.seq);
            bytes += stored.size_bytes();
            let is_full = stored.ends_batch && bytes >= WRITE_BYTES;
            waiting.push(stored);
            if is_full {
                ledger.copy(&waiting).await?;
                waiting.clear();
                bytes = 0;
            }
        }
        let verified = verifier.finish()?;
        ledger.copy(&waiting).await?;
        ledger.adopt(self.snapshot.claim.checkpoint.clone(), None)?;
        if let Some(note) = &self.witnessed {
            save_changed(&to.witnessed(), note)?;
        }
        Ok(verified)
    }

    fn entries_after(&self, last: Seq) -> impl Iterator<Item = Result<Stored, Failure>> {
        let entries = self.snapshot.reader.scan(last.next(), Detail::Unchecked);
        entries.map(|stored| stored.map_err(ReadError::into_failure))
    }

    fn key_in_force(&self) -> Result<VerifierKey, OpenError> {
        Ok(self.snapshot.reader.db.key_at(self.size(), &self.snapshot.claim.first_key)?)
    }

    /// None where the directory does not hold the key in force.
    fn own_signing_key(&self) -> Result<Option<SigningKey>, OpenError> {
        match load_key(&self.dir.signing_key(), &self.key_in_force()?) {
            Err(OpenError::SigningKey { .. }) => Ok(None),
            key => key.map(Some),
        }
    }
}

/// A file that has this text already keeps its time, so that no tool copies it again.
fn save_changed(path: &Path, text: &str) -> Result<(), BackupError> {
    if read(path)?.as_deref() != Some(text) {
        save(path, text)?;
    }
    Ok(())
}

fn read(path: &Path) -> Result<Option<String>, OpenError> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => Ok(Some(String::from_utf8_lossy(&bytes.map_err(OpenError::io(path))?).into())),
    }
}
