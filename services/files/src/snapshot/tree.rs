//! The latest snapshot of each watched path: a row for the path, and one for each folder in it.

use std::collections::{BTreeMap, HashSet};

use deedlog_events::files::LeftOut;
use serde::{Deserialize, Serialize};

use crate::change::ExactPath;
use crate::state::{Blob, Stamp, State};
use crate::{Error, Store};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Root {
    pub(crate) path: ExactPath,
    /// Whether all that is in a folder there is watched too.
    pub(crate) is_deep: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    pub(super) state: State,
    pub(super) stamp: Stamp,
    /// Whether its bytes may have changed again under the same stamp. Of a folder: whether git has just come to ignore it.
    pub(super) is_fresh: bool,
    /// Whether the store lacks its bytes, since it was full or has erased them.
    pub(super) is_unstored: bool,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Listing {
    /// The digest of the rules that it was judged by.
    pub(super) rules: [u8; 8],
    /// While the folder's time of change is this, it has these names.
    pub(super) changed_ns: Option<i64>,
    /// By name.
    pub(super) entries: Vec<(serde_bytes::ByteBuf, Entry)>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Tree {
    pub(crate) path: ExactPath,
    pub(super) top: Entry,
    pub(super) taken_ns: i64,
    pub(crate) omitted: Omitted,
}

/// How much a snapshot lacks, apart from what it was never meant to have.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Omitted {
    /// How many, and one of them.
    pub(crate) left_out: BTreeMap<LeftOut, (u64, ExactPath)>,
    pub(crate) for_lack_of_room: u64,
}

impl Listing {
    pub(super) fn get(&self, name: &[u8]) -> Option<&Entry> {
        Some(&self.entries[self.place_of(name)?].1)
    }

    pub(super) fn place_of(&self, name: &[u8]) -> Option<usize> {
        self.entries.binary_search_by(|(known, _)| known.as_slice().cmp(name)).ok()
    }
}

impl Entry {
    /// Adds its blob to `kept`, unless that is erased. Says whether that changed the entry.
    fn sweep(&mut self, erased: &HashSet<Blob>, kept: &mut HashSet<Blob>) -> bool {
        let is_erased = self.state.blob().is_some_and(|blob| erased.contains(&blob));
        self.is_unstored |= is_erased;
        kept.extend(self.state.blob().filter(|_| !is_erased));
        is_erased
    }
}

impl Store {
    pub(crate) fn tree_of(&self, root: &Root) -> i64 {
        self.row_name(&[&[u8::from(root.is_deep)], root.path.as_os_str().as_encoded_bytes()])
    }

    pub(super) fn tree(&self, tree: i64) -> Result<Option<Tree>, Error> {
        let found = self.select("SELECT body FROM trees WHERE tree = ?", [tree])?.pop();
        Ok(found.and_then(|(body,)| self.unseal(body).ok()))
    }

    pub(crate) fn trees(&self) -> Result<Vec<Tree>, Error> {
        let rows = self.select("SELECT body FROM trees", [])?;
        Ok(rows.into_iter().flat_map(|(body,)| self.unseal(body)).collect())
    }

    pub(super) fn save_tree(&self, name: i64, tree: &Tree) -> Result<(), Error> {
        self.execute("INSERT OR REPLACE INTO trees VALUES (?, ?)", (name, self.seal(tree)))
    }

    pub(super) fn save_listing(
        &self,
        tree: i64,
        folder: i64,
        listing: &Listing,
    ) -> Result<(), Error> {
        self.execute(
            "INSERT OR REPLACE INTO folders VALUES (?, ?, ?)",
            (folder, tree, self.seal(listing)),
        )
    }

    /// Each still sealed.
    pub(super) fn listings(&self, tree: i64) -> Result<Vec<(i64, Vec<u8>)>, Error> {
        self.select("SELECT folder, body FROM folders WHERE tree = ?", [tree])
    }

    /// The trees in which a path or a name is one that `is_wanted`.
    pub(crate) fn trees_naming(&self, is_wanted: &dyn Fn(&str) -> bool) -> Result<Vec<i64>, Error> {
        let mut found = Vec::new();
        for (name,) in self.select("SELECT tree FROM trees", [])? {
            let has_path =
                self.tree(name)?.is_some_and(|tree| is_wanted(&tree.path.to_string_lossy()));
            let listings =
                self.listings(name)?.into_iter().flat_map(|(_, body)| self.unseal::<Listing>(body));
            let mut entries = listings.flat_map(|listing| listing.entries);
            if has_path || entries.any(|(name, _)| is_wanted(&String::from_utf8_lossy(&name))) {
                found.push(name);
            }
        }
        Ok(found)
    }

    pub(crate) fn delete_tree(&self, tree: i64) -> Result<(), Error> {
        self.execute("DELETE FROM folders WHERE tree = ?", [tree])?;
        self.execute("DELETE FROM trees WHERE tree = ?", [tree])
    }

    /// Deletes the trees that are not `wanted`, and gives the files of the others, but for those that are `erased`.
    pub(crate) fn sweep_trees(
        &self,
        wanted: &HashSet<i64>,
        erased: &HashSet<Blob>,
    ) -> Result<HashSet<Blob>, Error> {
        let mut kept = HashSet::new();
        for (name,) in self.select("SELECT tree FROM trees", [])? {
            let Some(mut tree) = self.tree(name)?.filter(|_| wanted.contains(&name)) else {
                self.delete_tree(name)?;
                continue;
            };
            if tree.top.sweep(erased, &mut kept) {
                self.save_tree(name, &tree)?;
            }
            for (folder, body) in self.listings(name)? {
                let Ok(mut listing) = self.unseal::<Listing>(body) else { continue };
                let mut has_changed = false;
                for (_, entry) in &mut listing.entries {
                    has_changed |= entry.sweep(erased, &mut kept);
                }
                if has_changed {
                    self.save_listing(name, folder, &listing)?;
                }
            }
        }
        Ok(kept)
    }
}
