//! The directory that a backup or a restore fills. Until it is whole, a file in it says so.

use std::fs::{self, File};
use std::io;

use super::BackupError;
use crate::dir::sync_parent;
use crate::{DataDir, OpenError};

/// Dropping it unfinished takes back what was written.
pub(super) struct Target<'a> {
    dir: &'a DataDir,
    existed: bool,
    finished: bool,
}

impl<'a> Target<'a> {
    /// It is filled in place, and not renamed, since it may be the root of a volume.
    pub(super) fn begin(dir: &'a DataDir) -> Result<Self, BackupError> {
        check_vacant(dir, 0)?;
        let existed = dir.path().exists();
        let mark = dir.unfinished_mark();
        dir.create()?;
        File::create_new(&mark).map_err(OpenError::io(&mark))?;
        // A node that started meanwhile has left a file by now, or else will see the mark.
        if let Err(taken) = check_vacant(dir, 1) {
            let _ = fs::remove_file(&mark);
            return Err(taken);
        }
        let target = Self { dir, existed, finished: false };
        sync_parent(&mark).map_err(OpenError::io(dir.path()))?;
        Ok(target)
    }

    pub(super) fn finish(mut self) -> Result<(), OpenError> {
        let path = self.dir.path();
        let mark = self.dir.unfinished_mark();
        // All else is on disk before the mark goes.
        sync_parent(path)
            .and_then(|()| sync_parent(&mark))
            .and_then(|()| fs::remove_file(&mark))
            .map_err(OpenError::io(path))?;
        self.finished = true;
        sync_parent(&mark).map_err(OpenError::io(path))
    }
}

impl Drop for Target<'_> {
    fn drop(&mut self) {
        if self.finished {
            return;
        }
        let dir = self.dir;
        let gone = |removed: io::Result<()>| {
            removed.err().is_none_or(|error| error.kind() == io::ErrorKind::NotFound)
        };
        let files = [
            dir.backup_mark(),
            dir.signing_key(),
            dir.sealed_key(),
            dir.witnessed(),
            dir.checkpoint(),
        ];
        let emptied = files.iter().all(|file| gone(fs::remove_file(file)))
            && gone(fs::remove_dir_all(dir.ledger()))
            && gone(fs::remove_file(dir.unfinished_mark()));
        if emptied && !self.existed {
            let _ = fs::remove_dir(dir.path());
        }
    }
}

/// Refuses a directory that holds more than `own` files.
pub(super) fn check_vacant(dir: &DataDir, own: usize) -> Result<(), BackupError> {
    let files = match fs::read_dir(dir.path()) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        files => files.and_then(Iterator::collect::<io::Result<Vec<_>>>),
    };
    let files = files.map_err(OpenError::io(dir.path()))?;
    if files.iter().filter(|file| file.file_name() != "lost+found").count() <= own {
        Ok(())
    } else if own == 0 && dir.unfinished_mark().exists() {
        Err(OpenError::Unfinished(dir.path().to_owned()).into())
    } else {
        Err(BackupError::Occupied(dir.path().to_owned()))
    }
}
