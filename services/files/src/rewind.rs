//! Takes changes back in memory: from the states of some paths to those that they would have without them.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use deedlog_events::files::LeftOut;

use crate::change::Change;
use crate::history::Listed;
use crate::merge::merge;
use crate::state::{self, Blob, State};
use crate::{Error, Store};

/// What a folder's owner needs to work in it.
pub(crate) const OWNER_ALL: u32 = 0o700;

pub(crate) type States = BTreeMap<PathBuf, State>;

/// Why changes cannot be taken back.
pub(crate) enum Stuck {
    Collision,
    MovedIn,
    LeftOut(LeftOut),
    Store(Error),
}

/// Bytes by their names: those in the store, those on the disk now, and those that merges have made.
pub(crate) struct Versions<'a> {
    pub(crate) store: &'a Store,
    pub(crate) on_disk: HashMap<Blob, PathBuf>,
    merged: HashMap<Blob, Vec<u8>>,
}

impl<'a> Versions<'a> {
    pub(crate) fn new(store: &'a Store) -> Self {
        Self { store, on_disk: HashMap::new(), merged: HashMap::new() }
    }

    pub(crate) fn get(&self, blob: Blob) -> Result<Vec<u8>, Error> {
        let from_disk = || {
            let path = self.on_disk.get(&blob)?;
            let bytes = state::read(path, &fs::symlink_metadata(path).ok()?).ok()?;
            (self.store.name_of(&bytes) == blob).then_some(bytes)
        };
        self.merged.get(&blob).cloned().or_else(from_disk).map_or_else(|| self.store.get(blob), Ok)
    }

    /// `states` has each path of the changes. With `force`, a change that collides is taken back all the same.
    pub(crate) fn rewind(
        &mut self,
        changes: &[Change],
        mut states: States,
        force: bool,
    ) -> Result<States, Stuck> {
        for change in changes.iter().rev() {
            let path: &Path = &change.path;
            let other = change
                .other_half
                .and_then(|number| changes.binary_search_by_key(&number, |it| it.number).ok());
            match other.map(|at| &changes[at]) {
                // Its other half takes the whole rename back.
                Some(_) if change.after.is_absent() => {}
                Some(source) => {
                    let moved = match move_back(change, states[path], states[&*source.path]) {
                        Err(Stuck::Collision) if force => source.before,
                        moved => moved?,
                    };
                    states.insert(path.to_owned(), State::Absent);
                    states.insert(source.path.0.clone(), moved);
                }
                None => {
                    let reverted = match self.revert(change, states[path]) {
                        Err(Stuck::Collision | Stuck::MovedIn | Stuck::Store(_)) if force => {
                            change.before
                        }
                        reverted => reverted?,
                    };
                    states.insert(path.to_owned(), reverted);
                }
            }
        }
        Ok(states)
    }

    pub(crate) fn revert(&mut self, change: &Change, now: State) -> Result<State, Stuck> {
        let Change { before, after, .. } = *change;
        let with_old_bits =
            |mode: u32, made: u32, old: u32| mode & !(made ^ old) | old & (made ^ old);
        match (now, after, before) {
            _ if now == before || after == before => Ok(now),
            _ if change.is_moved_in && !now.is_absent() => Err(Stuck::MovedIn),
            _ if now == after => Ok(before),
            (
                State::File { blob, mode },
                State::File { blob: made, mode: made_mode },
                State::File { blob: old, mode: old_mode },
            ) => Ok(State::File {
                blob: self.merge(blob, made, old)?,
                mode: with_old_bits(mode, made_mode, old_mode),
            }),
            (State::Folder { mode }, State::Folder { mode: made }, State::Folder { mode: old }) => {
                Ok(State::Folder { mode: with_old_bits(mode, made, old) })
            }
            (State::Absent, State::Folder { .. }, State::Folder { .. }) => Ok(now),
            (State::Folder { .. }, State::Folder { .. }, _) => Ok(before),
            // Somebody has made the folder again: a person, or an undo that had yet to give it its mode.
            (State::Folder { mode }, _, State::Folder { mode: old }) => {
                Ok(if mode == old | OWNER_ALL { before } else { now })
            }
            (State::Absent, State::LeftOut { .. }, _) => Err(Stuck::Collision),
            _ => Err([now, after, before]
                .into_iter()
                .find_map(State::left_out)
                .map_or(Stuck::Collision, Stuck::LeftOut)),
        }
    }

    fn merge(&mut self, now: Blob, made: Blob, old: Blob) -> Result<Blob, Stuck> {
        if now == made {
            return Ok(old);
        } else if made == old || now == old {
            return Ok(now);
        }
        let [made, now, old] = [made, now, old].map(|blob| self.get(blob).map_err(Stuck::Store));
        let merged = merge(&made?, &now?, &old?).ok_or(Stuck::Collision)?;
        let blob = self.store.name_of(&merged);
        self.merged.insert(blob, merged);
        Ok(blob)
    }
}

/// What the old name gets. The file takes with it whatever has been done to it since.
fn move_back(change: &Change, at_new_name: State, at_old_name: State) -> Result<State, Stuck> {
    let is_back =
        at_old_name == change.after && (at_new_name.is_absent() || at_new_name == change.after);
    match (at_old_name, at_new_name) {
        _ if is_back => Ok(at_old_name),
        (State::Absent, State::File { .. } | State::Link { .. } | State::LeftOut { .. }) => {
            Ok(at_new_name)
        }
        _ => Err(Stuck::Collision),
    }
}

/// Oldest first. Changes of one path that follow each other with nothing between become one.
pub(crate) fn joined(group: &[&Listed]) -> Vec<Change> {
    let mut joined: Vec<Change> = Vec::new();
    let mut last_of: HashMap<&Path, usize> = HashMap::new();
    for Listed { change, .. } in
        group.iter().filter(|listed| listed.change.before != listed.change.after)
    {
        let last = last_of.get(&*change.path).map(|at| &mut joined[*at]);
        match last.filter(|last| {
            last.after == change.before && last.other_half.or(change.other_half).is_none()
        }) {
            Some(last) => {
                last.after = change.after;
                last.is_moved_in =
                    !change.after.is_absent() && (last.is_moved_in || change.is_moved_in);
            }
            None => {
                last_of.insert(&change.path, joined.len());
                joined.push(change.clone());
            }
        }
    }
    joined.retain(|change| change.before != change.after);
    joined
}
