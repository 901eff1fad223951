//! Changes to files: to be shown, and then perhaps made.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use similar::TextDiff;

use super::journal::Journal;
use super::redact::redact;
use crate::source::Source;
use crate::{ConfigError, open_text};

/// All that it shows is free of credentials.
#[derive(Default, Serialize)]
pub struct Plan {
    pub moved: Vec<Moved>,
    pub stayed: Vec<Stayed>,
    pub changes: Vec<Change>,
    #[serde(skip)]
    writes: Vec<NewFile>,
}

#[derive(Serialize)]
pub struct Moved {
    pub name: String,
    /// Its name in the file that it goes to.
    pub to: String,
}

#[derive(Serialize)]
pub struct Stayed {
    pub name: String,
    pub reason: String,
}

#[derive(Serialize)]
pub struct Change {
    pub path: PathBuf,
    /// A unified diff.
    pub diff: String,
}

struct NewFile {
    path: PathBuf,
    bytes: Vec<u8>,
    /// Whether only its owner may read it. Otherwise it keeps its permissions.
    private: bool,
}

impl Plan {
    /// Replaces each file whole, or not at all.
    pub fn apply(&self) -> Result<(), ConfigError> {
        self.writes
            .iter()
            .try_for_each(|file| file.write().map_err(ConfigError::of_file(&file.path)))
    }

    pub(super) fn stay(&mut self, name: &str, reason: &str) {
        self.stayed.push(Stayed { name: name.to_owned(), reason: reason.to_owned() });
    }

    pub(super) fn keep(&mut self, journal: &Journal) {
        self.writes.push(NewFile {
            path: journal.path.clone(),
            bytes: journal.bytes(),
            private: true,
        });
    }

    pub(super) fn change(
        &mut self,
        file: &Source,
        text: String,
        private: bool,
    ) -> Result<(), ConfigError> {
        // Nothing is written that would not parse.
        let after = Source::new(&file.path, text)?;
        if after.text != file.text {
            self.show(file, &after.text);
            self.writes.push(NewFile { path: after.path, bytes: after.text.into_bytes(), private });
        }
        Ok(())
    }

    pub(super) fn restore(&mut self, file: &Source, bytes: Vec<u8>) -> Result<(), ConfigError> {
        self.show(
            file,
            &io::read_to_string(open_text(&bytes[..])).map_err(ConfigError::of_file(&file.path))?,
        );
        self.writes.push(NewFile { path: file.path.clone(), bytes, private: false });
        Ok(())
    }

    fn show(&mut self, file: &Source, after: &str) {
        let (before, after, name) =
            (redact(&file.text), redact(after), file.path.display().to_string());
        let diff = TextDiff::from_lines(&before, &after)
            .unified_diff()
            .missing_newline_hint(false)
            .header(&name, &name)
            .to_string();
        self.changes.push(Change { path: file.path.clone(), diff });
    }
}

impl NewFile {
    fn write(&self) -> io::Result<()> {
        let path = real_path(&self.path);
        let dir = path.parent().unwrap_or(Path::new("/"));
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(&self.bytes)?;
        if !self.private {
            file.as_file().set_permissions(fs::metadata(&path)?.permissions())?;
        }
        file.as_file().sync_all()?;
        file.persist(&path)?;
        fs::File::open(dir)?.sync_all()
    }
}

/// Past any symbolic link, so that a file kept in a dotfiles repository stays there.
pub(super) fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
