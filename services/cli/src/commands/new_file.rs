//! A file that a command writes. A failure leaves what was there, and no half of the new one.

use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::exit::{Exit, Outcome};

pub(super) struct NewFile {
    path: PathBuf,
    pub(super) unfinished: NamedTempFile,
}

impl NewFile {
    /// Call it before the work, which is then not done in vain.
    pub(super) fn begin(path: &Path) -> Outcome<Self> {
        let cannot_write = Exit::file(path);
        if path.is_dir() {
            return Err(cannot_write(std::io::ErrorKind::IsADirectory.into()));
        }
        let whole = std::path::absolute(path).map_err(&cannot_write)?;
        let unfinished = NamedTempFile::new_in(whole.parent().unwrap_or(&whole));
        Ok(Self {
            path: path.to_owned(),
            unfinished: unfinished.map_err(|error| cannot_write(error.kind().into()))?,
        })
    }

    pub(super) fn finish_with(mut self, text: &str) -> Outcome {
        self.unfinished.write_all(text.as_bytes()).map_err(Exit::file(&self.path))?;
        self.finish()
    }

    pub(super) fn finish(self) -> Outcome {
        let cannot_write = Exit::file(&self.path);
        self.unfinished.as_file().sync_all().map_err(&cannot_write)?;
        self.unfinished.persist(&self.path).map(drop).map_err(|error| cannot_write(error.error))
    }
}
