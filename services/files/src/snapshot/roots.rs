//! What is watched around a call.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};

use super::tree::Root;
use crate::change::ExactPath;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// A call that is about to run.
#[derive(Clone)]
pub struct Watched {
    /// The id of its row.
    pub call: String,
    pub run: String,
    /// What its end is known by. Of the calls that have the same, the oldest ends first.
    pub likeness: String,
    /// The subagent that makes it, or nothing.
    pub subagent: String,
    /// With no link in it.
    pub workspace: PathBuf,
    /// Whether it owns all that changes in the workspace meanwhile, as a command does.
    pub is_whole_workspace: bool,
    /// The absolute paths that it names.
    pub paths: Vec<PathBuf>,
}

impl Watched {
    pub(super) fn roots(&self) -> Vec<Root> {
        let root = |path: &Path, is_deep| Root { path: ExactPath(path.to_owned()), is_deep };
        let mut roots =
            BTreeSet::from_iter(self.is_whole_workspace.then(|| root(&self.workspace, true)));
        for path in self.paths.iter().flat_map(|path| through_links(path)) {
            // A tool makes the folders that its file lacks.
            let missing = path.ancestors().skip(1).take_while(|folder| !folder.exists());
            roots.extend(missing.map(|folder| root(folder, false)));
            roots.insert(root(&path, !self.is_whole_workspace));
        }
        roots.into_iter().collect()
    }
}

impl Root {
    pub(super) fn overlaps(&self, other: &Self) -> bool {
        let holds =
            |outer: &Self, inner: &Self| outer.is_deep && inner.path.starts_with(&*outer.path);
        holds(self, other) || holds(other, self)
    }
}

/// The path, and where each link from there leads: a tool may replace a link, or write through it.
fn through_links(path: &Path) -> Vec<PathBuf> {
    let next = |link: &PathBuf| Some(real_path(&link.parent()?.join(fs::read_link(link).ok()?)));
    std::iter::successors(Some(real_path(path)), next).take(MAX_LINKS).collect()
}

/// An absolute path with no link above its last name. It need not exist.
pub fn real_path(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in path.components() {
        real = fs::canonicalize(&real).unwrap_or(real);
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
        }
    }
    real
}
