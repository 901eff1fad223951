//! The files of a data directory.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use deedlog_chain::Checkpoint;

use crate::OpenError;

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
            .and_then(|()| fs::set_permissions(&self.0, Permissions::from_mode(0o700)))
            .map_err(OpenError::io(&self.0))
    }

    pub(crate) fn ledger(&self) -> PathBuf {
        self.0.join("ledger")
    }

    pub(crate) fn signing_key(&self) -> PathBuf {
        self.0.join("signing.key")
    }

    pub(crate) fn checkpoint(&self) -> PathBuf {
        self.0.join("checkpoint")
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
    let mut file = tempfile::NamedTempFile::new_in(parent(path))?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path)?;
    sync_parent(path)
}

pub(crate) fn sync_parent(path: &Path) -> io::Result<()> {
    File::open(parent(path))?.sync_all()
}

fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
