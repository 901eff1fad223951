//! Backups, and restoring them. Both copy entries as a follower does, and never files: so the copy
//! is verified, its indexes are made afresh, and it holds no remains of what was erased.

mod target;

use std::path::{Path, PathBuf};
use std::{fs, io};

use deedlog_chain::{Failure, Seq, SigningKey, Trust, Verified, Verifier, VerifierKey};
use rocksdb::WriteBatch;

use self::target::{Target, check_vacant};
use crate::db::Note;
use crate::ledger::Start;
use crate::signer::{load_key, save, save_key};
use crate::{
    CopyError, DataDir, Detail, Ledger, OpenError, Options, ReadError, Snapshot, Stored, WriteError,
};

/// Entries are copied, and synced, in writes of about this size.
const WRITE_BYTES: usize = 4 * 1024 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum BackupError {
    #[error(
        "{0} is not empty, and nothing is overwritten. Move it aside, or name another directory"
    )]
    Occupied(PathBuf),
    #[error("{0} is not a backup: `deedlog backup` makes one")]
    NotABackup(PathBuf),
    #[error(
        "the backup holds no signing key, or a damaged one. Name the ledger's key file with --signing-key"
    )]
    NoKey,
    #[error("the history does not verify: {0}. Restore a backup that does")]
    Wrong(#[from] Failure),
    #[error(transparent)]
    Open(#[from] OpenError),
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error(
        "the copy was not written: {0}. Free or mend the disk that it was to go to, then try again"
    )]
    Copy(String),
}

impl From<CopyError> for BackupError {
    fn from(error: CopyError) -> Self {
        match error {
            CopyError::Append(crate::AppendError::Failed(cause)) => Self::Copy(cause),
            CopyError::Write(error) => error.into(),
            CopyError::Read(error) => OpenError::from(error).into(),
            other => Self::Wrong(Failure::whole(other)),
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
    pub verified: Verified,
    pub holds_signing_key: bool,
}

pub struct Restored {
    pub verified: Verified,
    /// When the backup's last entry was appended, in microseconds since 1970 UTC.
    pub last_time_us: Option<i64>,
    /// The key that the ledger signs with from now on.
    pub verifier_key: VerifierKey,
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

    /// Writes a backup to `to`, which is absent or empty. It is on disk when this returns.
    /// The signing key goes with it only where the data directory holds that.
    pub async fn back_up(
        &self,
        to: &DataDir,
        progress: impl FnMut(),
    ) -> Result<BackedUp, BackupError> {
        let key = self.own_signing_key()?;
        let target = Target::begin(to)?;
        let (copy, verified) = self.copy(to, Options::default(), progress).await?;
        copy.reader().db.flush().map_err(WriteError::from)?;
        drop(copy);
        if let Some(key) = &key {
            save_key(&to.signing_key(), key)?;
        }
        save(&to.backup_mark(), &format!("{}\n", verified.entries))?;
        target.finish()?;
        Ok(BackedUp { verified, holds_signing_key: key.is_some() })
    }

    /// Verifies this backup, and only then makes a data directory of it in `to`, which is absent or
    /// empty. Entries may have been lost since, so the ledger goes on under a new origin.
    /// `progress` is called twice for each entry.
    pub async fn restore(
        &self,
        to: &DataDir,
        options: Options,
        trust: Trust,
        actor: &str,
        mut progress: impl FnMut(),
    ) -> Result<Restored, BackupError> {
        check_vacant(to, 0)?;
        self.check_size()?;
        let mut verifier = Verifier::new(self.snapshot.claim.clone(), trust)?;
        let mut last_time_us = None;
        for stored in self.entries() {
            let stored = stored?;
            verifier.push(&stored)?;
            last_time_us = Some(stored.record.time_us);
            progress();
        }
        verifier.finish()?;
        let own_key = match &options.signing_key {
            Some(path) => load_key(path, &self.key_in_force()?).map(|_| None)?,
            None => Some(self.own_signing_key()?.ok_or(BackupError::NoKey)?),
        };

        let target = Target::begin(to)?;
        let (ledger, verified) = self.copy(to, options, progress).await?;
        if let Some(key) = &own_key {
            save_key(&to.signing_key(), key)?;
        }
        ledger.append_as_follower(actor, vec![ledger.new_origin()?]).await?;
        ledger.lead()?;
        ledger.close()?;
        let (verifier_key, _) = ledger.signed();
        drop(ledger);
        target.finish()?;
        Ok(Restored { verified, last_time_us, verifier_key })
    }

    /// No checkpoint need cover a backup's last entries, so its mark counts them.
    fn check_size(&self) -> Result<(), BackupError> {
        let noted = read(&self.dir.backup_mark())?
            .ok_or_else(|| BackupError::NotABackup(self.dir.path().to_owned()))?;
        if noted.trim() == self.size().to_string() {
            return Ok(());
        }
        let problem = format!("it holds {} entries, and its file `backup` differs", self.size());
        Err(Failure::whole(problem).into())
    }

    async fn copy(
        &self,
        to: &DataDir,
        options: Options,
        mut progress: impl FnMut(),
    ) -> Result<(Ledger, Verified), BackupError> {
        let claim = &self.snapshot.claim;
        let mut verifier = Verifier::new(claim.clone(), Trust::default())?;
        let ledger = Ledger::start(to, options, Start::CopyOf(&claim.first_key))?;
        let (mut waiting, mut bytes) = (Vec::new(), 0);
        for stored in self.entries() {
            let stored = stored?;
            verifier.push(&stored)?;
            progress();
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
        ledger.adopt(claim.checkpoint.clone(), None)?;

        let mut notes = WriteBatch::default();
        let erased = self.snapshot.reader.db.note(Note::ErasedThrough).map_err(OpenError::from)?;
        Note::ErasedThrough.put(&mut notes, erased);
        ledger.reader().db.write_synced(notes).map_err(WriteError::from)?;
        if let Some(note) = &self.witnessed {
            save(&to.witnessed(), note)?;
        }
        Ok((ledger, verified))
    }

    fn entries(&self) -> impl Iterator<Item = Result<Stored, Failure>> {
        let entries = self.snapshot.reader.scan(Seq(1), Detail::Unchecked);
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

fn read(path: &Path) -> Result<Option<String>, OpenError> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => Ok(Some(String::from_utf8_lossy(&bytes.map_err(OpenError::io(path))?).into())),
    }
}
