//! The files of a data directory.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use deedlog_chain::{Checkpoint, Seq};

use crate::OpenError;

const HALF_WRITTEN: &str = ".half-written-";

/// A data directory, which need not exist yet.
#[derive(Debug, Clone)]
pub struct DataDir(PathBuf);

impl DataDir {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Creates it where it is missing, and closes it to all but its owner.
    pub fn create(&self) -> Result<(), OpenError> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)
            .or_else(|error| match error.kind() {
                // This is also what it says of a directory that it could not look at.
                io::ErrorKind::AlreadyExists => fs::read_dir(&self.0).map(drop),
                _ => Err(error),
            })
            .and_then(|()| fs::set_permissions(&self.0, Permissions::from_mode(0o700)))
            .map_err(OpenError::io(&self.0))
    }

    pub(crate) fn ledger(&self) -> PathBuf {
        self.0.join("ledger")
    }

    pub(crate) fn signing_key(&self) -> PathBuf {
        self.0.join("signing.key")
    }

    /// In a backup alone: the signing key, sealed under a recovery key.
    pub(crate) fn sealed_key(&self) -> PathBuf {
        self.0.join("signing.key.sealed")
    }

    pub(crate) fn checkpoint(&self) -> PathBuf {
        self.0.join("checkpoint")
    }

    /// The last checkpoint that a witness cosigned.
    pub fn witnessed(&self) -> PathBuf {
        self.0.join("witnessed")
    }

    /// In a backup alone. It holds the number of entries.
    pub(crate) fn backup_mark(&self) -> PathBuf {
        self.0.join("backup")
    }

    /// There while a backup is being brought up to date. Its database may then be ahead of its mark.
    pub(crate) fn updating_mark(&self) -> PathBuf {
        self.0.join("UPDATING")
    }

    /// How many entries a backup says that it has.
    pub(crate) fn backup_size(&self) -> Result<Option<Seq>, OpenError> {
        let mark = fs::read(self.backup_mark()).map_err(OpenError::io(self.backup_mark()))?;
        Ok(String::from_utf8_lossy(&mark).trim().parse().ok().map(Seq))
    }

    pub fn is_backup(&self) -> bool {
        self.backup_mark().is_file()
    }

    /// There while a backup or a restore is being written.
    pub(crate) fn unfinished_mark(&self) -> PathBuf {
        self.0.join("UNFINISHED")
    }

    pub(crate) fn check_finished(&self) -> Result<(), OpenError> {
        let mark = self.unfinished_mark();
        if mark.try_exists().map_err(OpenError::io(&mark))? {
            return Err(OpenError::Unfinished(self.0.clone()));
        }
        Ok(())
    }

    /// A node on a backup would sign a second history under the origin of the first.
    pub(crate) fn check_writable(&self) -> Result<(), OpenError> {
        self.check_finished()?;
        match fs::metadata(self.backup_mark()) {
            Ok(mark) if mark.is_file() => Err(OpenError::Backup(self.0.clone())),
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(OpenError::io(&self.0)(error))
            }
            _ => Ok(()),
        }
    }

    /// Removes what a crash left of [`write_atomically`]. Only the directory's writer may.
    pub(crate) fn remove_half_written(&self) {
        for file in fs::read_dir(&self.0).into_iter().flatten().flatten() {
            if file.file_name().to_string_lossy().starts_with(HALF_WRITTEN) {
                let _ = fs::remove_file(file.path());
            }
        }
    }

    pub(crate) fn read_checkpoint(&self) -> Result<Option<Checkpoint>, OpenError> {
        let path = self.checkpoint();
        match fs::read_to_string(&path) {
            Ok(note) => note.parse().map(Some).map_err(|error| self.bad_checkpoint(error)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                Err(self.bad_checkpoint(error))
            }
            Err(source) => Err(OpenError::Io { path, source }),
        }
    }

    pub(crate) fn bad_checkpoint(&self, problem: impl ToString) -> OpenError {
        OpenError::Checkpoint { path: self.checkpoint(), problem: problem.to_string() }
    }
}

/// Replaces a file with one of mode 0600. After a crash it holds the old bytes or the new.
pub fn write_atomically(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::with_prefix_in(HALF_WRITTEN, parent(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    sync_parent(path)
}

pub(crate) fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(parent(path))?.sync_all()
}

pub(crate) fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
