//! Which lists the store keeps files for, and the removal of all that none of them needs.

use std::collections::HashSet;

use deedlog_client::proto::NewFileList;

use super::objects::names;
use crate::state::Blob;
use crate::{Error, Store};

pub(super) const ERASED_THROUGH: &str = "erased_through";

impl Store {
    /// `tree` is the workspace whose snapshot is kept for as long as the list is.
    pub(crate) fn keep(
        &self,
        list: &NewFileList,
        run: &str,
        tree: Option<i64>,
        needs: impl Iterator<Item = Blob>,
    ) -> Result<(), Error> {
        let needs: Vec<u8> = needs.flat_map(|blob| blob.0).collect();
        self.execute(
            "INSERT INTO lists VALUES (?, ?, ?, ?, ?)",
            (&list.id, &list.call_id, run, tree, needs),
        )
    }

    /// The last erasure that it has carried out.
    pub fn erased_through(&self) -> Result<u64, Error> {
        Ok(self.note::<i64>(ERASED_THROUGH)? as u64)
    }

    pub fn set_erased_through(&self, seq: u64) -> Result<(), Error> {
        self.write_unsynced(|| self.set_note(ERASED_THROUGH, seq as i64))
    }

    /// Removes these lists' files from the disk, unless another list needs them.
    pub fn erase(&self, lists: &[String]) -> Result<(), Error> {
        if lists.is_empty() {
            return Ok(());
        }
        self.write(|| {
            let erased = self.forget(lists)?;
            self.sweep(erased)
        })?;
        self.shrink()
    }

    /// The runs that have lists, the one that was last active longest ago first.
    pub(crate) fn runs(&self) -> Result<Vec<String>, Error> {
        let runs = self.select("SELECT run FROM lists GROUP BY run ORDER BY max(rowid)", [])?;
        Ok(runs.into_iter().map(|(run,)| run).collect())
    }

    /// The ids of a run's lists, and of their calls.
    pub(crate) fn lists_of(&self, run: &str) -> Result<(Vec<String>, Vec<String>), Error> {
        Ok(self
            .select::<(String, String)>("SELECT list, call FROM lists WHERE run = ?", [run])?
            .into_iter()
            .unzip())
    }

    /// Gives the files that they needed, which stay until a sweep.
    pub(crate) fn forget(&self, lists: &[String]) -> Result<HashSet<Blob>, Error> {
        let ids = serde_json::to_string(lists).expect("it is plain JSON");
        let named = "list IN (SELECT value FROM json_each(?))";
        self.execute(&format!("DELETE FROM unsent WHERE {named}"), [&ids])?;
        let needs = self.select::<(Vec<u8>,)>(
            &format!("DELETE FROM lists WHERE {named} RETURNING needs"),
            [&ids],
        )?;
        Ok(needs.iter().flat_map(|(needs,)| names(needs)).collect())
    }

    /// Deletes what no list, open call or snapshot needs. A snapshot alone does not keep what is `erased`.
    pub(crate) fn sweep(&self, mut erased: HashSet<Blob>) -> Result<(), Error> {
        let mut needed = HashSet::new();
        let mut trees = HashSet::new();
        for (tree, needs) in
            self.select::<(Option<i64>, Vec<u8>)>("SELECT tree, needs FROM lists", [])?
        {
            trees.extend(tree);
            needed.extend(names(&needs));
        }
        for call in self.open_calls()? {
            trees.extend(call.roots.iter().map(|root| self.tree_of(root)));
            needed.extend(call.changes.iter().flat_map(|change| change.needs()));
        }
        erased.retain(|blob| !needed.contains(blob));
        needed.extend(self.sweep_trees(&trees, &erased)?);

        let mut chunks = HashSet::new();
        for (name, body) in self
            .select::<([u8; 32], Vec<u8>)>("SELECT name, body FROM objects WHERE is_chunked", [])?
        {
            if needed.contains(&Blob(name)) {
                chunks.extend(names(&body));
            }
        }
        for (name,) in self.select("SELECT name FROM objects", [])? {
            if !needed.contains(&Blob(name)) && !chunks.contains(&Blob(name)) {
                self.execute("DELETE FROM objects WHERE name = ?", [name])?;
            }
        }
        Ok(())
    }

    /// Gives free pages back, and empties the log, which may have copies of what was deleted.
    pub(crate) fn shrink(&self) -> Result<(), Error> {
        let connection = self.connection();
        connection
            .prepare("PRAGMA incremental_vacuum")?
            .query_map([], |_| Ok(()))?
            .try_for_each(|freed| freed)?;
        let is_busy: bool =
            connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
        if is_busy {
            Err(std::io::Error::other("another process is using it").into())
        } else {
            Ok(())
        }
    }
}
