//! What git ignores, read from its files alone.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};

use super::head;
use crate::state;

pub(super) const FILE: &str = ".gitignore";
/// git passes over a larger one too.
const MAX_FILE_BYTES: u64 = 100 * 1024 * 1024;

/// The rules of one folder, and through `outer` those of the folders around it.
pub(super) struct Rules<'a> {
    outer: Option<&'a Rules<'a>>,
    folder: PathBuf,
    text: Vec<u8>,
    /// Of these and the outer ones. While it stays the same, so does what they say of a name.
    pub(super) digest: [u8; 8],
    /// Compiling is slow, and most snapshots meet no new name.
    compiled: OnceLock<Gitignore>,
}

impl<'a> Rules<'a> {
    /// The user's own, and the repository's.
    pub(super) fn of_root(root: &Path) -> Self {
        let of_repository = head::common_dir(root).map(|git| git.join("info/exclude"));
        let files = gitconfig_excludes_path().into_iter().chain(of_repository);
        let texts: Vec<Vec<u8>> = files.flat_map(fs::read).collect();
        Self::new(None, root, texts.join(&b'\n'))
    }

    pub(super) fn within(&'a self, folder: &Path) -> Self {
        let path = folder.join(FILE);
        let found = fs::symlink_metadata(&path)
            .ok()
            .filter(|found| found.is_file() && found.len() <= MAX_FILE_BYTES);
        Self::new(
            Some(self),
            folder,
            found.and_then(|found| state::read(&path, &found).ok()).unwrap_or_default(),
        )
    }

    fn new(outer: Option<&'a Self>, folder: &Path, text: Vec<u8>) -> Self {
        let mut hasher = blake3::Hasher::new();
        hasher.update(&outer.map(|outer| outer.digest).unwrap_or_default());
        hasher.update(blake3::hash(folder.as_os_str().as_encoded_bytes()).as_bytes()).update(&text);
        let digest = *hasher.finalize().as_bytes().first_chunk().expect("a hash has 32 bytes");
        Self { outer, folder: folder.to_owned(), text, digest, compiled: OnceLock::new() }
    }

    pub(super) fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        let said = self.compiled.get_or_init(|| self.compile()).matched(path, is_folder);
        said.is_ignore()
            || said.is_none() && self.outer.is_some_and(|outer| outer.ignore(path, is_folder))
    }

    /// A line that is no pattern is passed over, as by git.
    fn compile(&self) -> Gitignore {
        let mut builder = GitignoreBuilder::new(&self.folder);
        for line in String::from_utf8_lossy(&self.text).trim_start_matches('\u{feff}').lines() {
            let _ = builder.add_line(None, line);
        }
        builder.build().unwrap_or_else(|_| Gitignore::empty())
    }
}
