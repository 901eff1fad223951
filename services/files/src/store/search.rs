//! The files in the store that have a text which is to be erased.

use std::collections::HashSet;
use std::io::Read;

use deedlog_events::open_text;

use super::objects::names;
use crate::state::Blob;
use crate::{Error, Store};

#[derive(Default)]
pub struct Found {
    blobs: HashSet<Blob>,
    /// The snapshots in which a file's or a folder's name has it.
    trees: Vec<i64>,
    /// The lists that need one of the files, each with the id of its call.
    pub lists: Vec<(String, String)>,
}

impl Store {
    /// Reads every file. `progress` is told how many objects are done, of how many, and says whether to go on.
    pub fn find(
        &self,
        is_wanted: &dyn Fn(&str) -> bool,
        progress: &dyn Fn(u64, u64) -> bool,
    ) -> Result<Found, Error> {
        let mut found = Found { trees: self.trees_naming(is_wanted)?, ..Found::default() };
        let objects = self.select::<([u8; 32],)>("SELECT name FROM objects", [])?;
        let total = objects.len() as u64;
        for ((name,), _) in
            objects.into_iter().zip(1..).take_while(|(_, done)| progress(*done, total))
        {
            let bytes = match self.get(Blob(name)) {
                // A chunk does not open by itself. It is read as part of its file.
                Err(Error::Damaged | Error::Missing) => continue,
                bytes => bytes?,
            };
            let mut text = Vec::new();
            open_text(&bytes[..]).read_to_end(&mut text)?;
            let in_latin_1 =
                || is_wanted(&text.iter().copied().map(char::from).collect::<String>());
            let has_it = is_wanted(&String::from_utf8_lossy(&text))
                || str::from_utf8(&text).is_err() && in_latin_1();
            found.blobs.extend(has_it.then_some(Blob(name)));
        }
        for (list, call, needs) in
            self.select::<(String, String, Vec<u8>)>("SELECT list, call, needs FROM lists", [])?
        {
            found.lists.extend(
                names(&needs).any(|blob| found.blobs.contains(&blob)).then_some((list, call)),
            );
        }
        Ok(found)
    }

    /// How many of the files and snapshots would go, if those lists that are `kept` stayed.
    pub fn count_erasable(&self, found: &Found, kept: &[String]) -> Result<usize, Error> {
        let mut blobs = found.blobs.clone();
        for list in kept {
            for (needs,) in
                self.select::<(Vec<u8>,)>("SELECT needs FROM lists WHERE list = ?", [list])?
            {
                names(&needs).for_each(|blob| _ = blobs.remove(&blob));
            }
        }
        Ok(blobs.len() + found.trees.len())
    }

    /// Removes what was found from the disk, with its lists, but for what the lists that are `kept` need.
    pub fn erase_found(&self, mut found: Found, kept: &[String]) -> Result<(), Error> {
        if found.blobs.is_empty() && found.trees.is_empty() {
            return Ok(());
        }
        let lists = found.lists.into_iter().map(|(list, _)| list);
        let lists: Vec<String> = lists.filter(|list| !kept.contains(list)).collect();
        self.write(|| {
            found.trees.iter().try_for_each(|tree| self.delete_tree(*tree))?;
            found.blobs.extend(self.forget(&lists)?);
            self.sweep(found.blobs)
        })?;
        self.shrink()
    }
}
