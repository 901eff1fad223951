//! Changes to files: to be shown, and then perhaps made.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use deedlog_events::open_text;
use serde::Serialize;
use similar::TextDiff;

use super::redact::{redact, redact_toml};
use crate::ConfigError;
use crate::client::real_path;
use crate::journal::Journal;
use crate::source::{Source, is_toml};

/// All that it shows is free of credentials.
#[derive(Default, Serialize)]
pub struct Plan {
    pub moved: Vec<Moved>,
    pub stayed: Vec<Stayed>,
    pub changes: Vec<Change>,
    /// What the user has to know or do.
    pub notes: Vec<String>,
    #[serde(skip)]
    writes: Vec<NewFile>,
    /// Each goes after the writes, if nothing is in it.
    #[serde(skip)]
    folders: Vec<PathBuf>,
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
    /// None deletes it.
    bytes: Option<Vec<u8>>,
    /// The file whose permissions it gets. With none, only its owner may read it.
    like: Option<PathBuf>,
}

impl Plan {
    /// Replaces each file whole, or not at all.
    pub fn apply(&self) -> Result<(), ConfigError> {
        for file in &self.writes {
            file.write().map_err(ConfigError::of_file(&file.path))?;
        }
        self.folders.iter().for_each(|folder| drop(fs::remove_dir(folder)));
        Ok(())
    }

    /// Takes in what another plan, which has been applied, has to show.
    pub(super) fn merge(&mut self, applied: Self) {
        self.moved.extend(applied.moved);
        self.stayed.extend(applied.stayed);
        self.changes.extend(applied.changes);
        self.notes.extend(applied.notes);
        self.notes.dedup();
    }

    /// A file of deedlog's own, which is not shown. None deletes it, if it is there.
    pub(super) fn write_privately(&mut self, path: &Path, bytes: Option<Vec<u8>>) {
        if bytes.is_some() || path.exists() {
            self.writes.push(NewFile { path: path.to_owned(), bytes, like: None });
        }
    }

    /// Only that it changes is shown.
    pub(super) fn write_secret(&mut self, path: &Path, secret: &str) {
        if fs::read(path).ok().as_deref() != Some(secret.as_bytes()) {
            self.changes.push(Change {
                path: path.to_owned(),
                diff: format!("{}: gets the key\n", path.display()),
            });
            self.write_privately(path, Some(secret.into()));
        }
    }

    /// For a text that has been checked. A file that is there keeps its permissions.
    pub(super) fn rewrite(&mut self, file: &Source, text: String) {
        self.show(file, &text);
        let like = file.path.exists().then(|| file.path.clone());
        self.writes.push(NewFile { path: file.path.clone(), bytes: Some(text.into_bytes()), like });
    }

    pub(super) fn remove_if_empty(&mut self, folders: impl IntoIterator<Item = PathBuf>) {
        self.folders.extend(folders);
    }

    pub(super) fn stay(&mut self, name: &str, reason: &str) {
        self.stayed.push(Stayed { name: name.to_owned(), reason: reason.to_owned() });
    }

    pub(super) fn move_to(&mut self, name: &str, to: &str) {
        self.moved.push(Moved { name: name.to_owned(), to: to.to_owned() });
    }

    pub(super) fn keep(&mut self, journal: &Journal) {
        let bytes = Some(journal.bytes());
        self.writes.push(NewFile { path: journal.path.clone(), bytes, like: None });
    }

    /// The file keeps its permissions.
    pub(super) fn change(&mut self, file: &Source, text: String) -> Result<(), ConfigError> {
        self.change_like(file, text, &file.path)
    }

    pub(super) fn change_like(
        &mut self,
        file: &Source,
        text: String,
        like: &Path,
    ) -> Result<(), ConfigError> {
        self.replace(file, text, Some(like.to_owned()))
    }

    pub(super) fn change_private(
        &mut self,
        file: &Source,
        text: String,
    ) -> Result<(), ConfigError> {
        self.replace(file, text, None)
    }

    pub(super) fn restore(&mut self, file: &Source, bytes: Vec<u8>) -> Result<(), ConfigError> {
        let text = io::read_to_string(open_text(&bytes[..]));
        self.show(file, &text.map_err(ConfigError::of_file(&file.path))?);
        let like = Some(file.path.clone());
        self.writes.push(NewFile { path: file.path.clone(), bytes: Some(bytes), like });
        Ok(())
    }

    pub(super) fn delete(&mut self, file: &Source) {
        self.show(file, "");
        self.writes.push(NewFile { path: file.path.clone(), bytes: None, like: None });
    }

    fn replace(
        &mut self,
        file: &Source,
        text: String,
        like: Option<PathBuf>,
    ) -> Result<(), ConfigError> {
        // Nothing is written that would not parse.
        let after = Source::new(&file.path, text)?;
        if after.text != file.text {
            self.show(file, &after.text);
            let bytes = Some(after.text.into_bytes());
            self.writes.push(NewFile { path: after.path, bytes, like });
        }
        Ok(())
    }

    fn show(&mut self, file: &Source, after: &str) {
        let [before, after] = [&file.text, after]
            .map(|text| if is_toml(&file.path) { redact_toml(text) } else { redact(text) });
        let name = file.path.display().to_string();
        let diff = TextDiff::from_lines(&before, &after)
            .unified_diff()
            .context_radius(if is_toml(&file.path) { 0 } else { 3 })
            .missing_newline_hint(false)
            .header(&name, &name)
            .to_string();
        self.changes.push(Change { path: file.path.clone(), diff });
    }
}

impl NewFile {
    fn write(&self) -> io::Result<()> {
        let Some(bytes) = &self.bytes else { return fs::remove_file(&self.path) };
        let path = real_path(&self.path);
        let dir = path.parent().unwrap_or(Path::new("/"));
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(bytes)?;
        if let Some(like) = &self.like {
            file.as_file().set_permissions(fs::metadata(like)?.permissions())?;
        }
        file.as_file().sync_all()?;
        file.persist(&path)?;
        fs::File::open(dir)?.sync_all()
    }
}
