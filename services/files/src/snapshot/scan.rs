//! One snapshot: it compares a path with its last one, and stores what is new.
//!
//! A file is read only where its stamp has changed. A link is never followed.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Instant, SystemTime};

use deedlog_events::files::LeftOut;
use parking_lot::Mutex;
use rayon::prelude::*;
use serde_bytes::ByteBuf;

use super::folder;
use super::rules::{self, Rules};
use super::tree::{Entry, Listing, Omitted, Root, Tree};
use crate::change::ExactPath;
use crate::state::{self, Stamp, State, TICK_NS, is_gits_own, is_gone, nanoseconds};
use crate::{Error, Store};

/// An ignored file of up to this size is kept all the same, since git cannot give back a `.env`.
const SMALL_FILE_BYTES: u64 = 1024 * 1024;
const MAX_DEPTH: usize = 256;
const MAX_THREADS: usize = 8;
const STACK_BYTES: usize = 64 * 1024 * 1024;

/// A path that is not as the last snapshot had it.
pub(super) struct Difference {
    pub(super) path: PathBuf,
    pub(super) before: Entry,
    pub(super) after: Entry,
    /// Whether it existed before the last snapshot, and has no other name.
    pub(super) is_old: bool,
}

pub(super) struct Snapshot {
    pub(super) differences: Vec<Difference>,
    /// Why it may have missed some.
    pub(super) gap: Option<LeftOut>,
}

/// What the last snapshot says of what was in a folder.
#[derive(Clone, Copy, PartialEq)]
enum Past {
    Listed,
    /// There was no such folder.
    Empty,
    /// It was left out, so nothing in it counts as a change.
    Unknown,
}

/// Where an entry is.
#[derive(Clone, Copy)]
struct Place<'a> {
    /// None for the root, which no rule ignores.
    rules: Option<&'a Rules<'a>>,
    has_same_rules: bool,
    past: Past,
    depth: usize,
}

struct Scan<'a> {
    store: &'a Store,
    tree: i64,
    is_deep: bool,
    deadline: Instant,
    began_ns: i64,
    last_ns: i64,
    /// deedlog's own data directory, which may lie in a workspace.
    data_dir: PathBuf,
    device_with_folder_times: Option<u64>,
    /// The sealed listings of the folders that have not been reached.
    unvisited: Mutex<HashMap<i64, Vec<u8>>>,
    room_bytes: AtomicI64,
    differences: Mutex<Vec<Difference>>,
    omitted: Mutex<Omitted>,
}

impl Store {
    /// The first snapshot of a root finds no differences. Call it within a write.
    pub(super) fn scan(&self, root: &Root, deadline: Instant) -> Result<Snapshot, Error> {
        let tree = self.tree_of(root);
        let last = self.tree(tree)?;
        let scan = Scan {
            store: self,
            tree,
            is_deep: root.is_deep,
            deadline,
            began_ns: nanoseconds(SystemTime::now()),
            last_ns: last.as_ref().map_or(0, |last| last.taken_ns),
            data_dir: fs::canonicalize(self.data_dir())?,
            device_with_folder_times: folder::device_with_folder_times(&root.path),
            unvisited: Mutex::new(self.listings(tree)?.into_iter().collect()),
            room_bytes: AtomicI64::new(
                self.limits.max_store_bytes() as i64 - self.size_bytes()? as i64,
            ),
            differences: Mutex::default(),
            omitted: Mutex::default(),
        };
        let top = scan.root(&root.path, last.map(|last| last.top))?;
        let omitted = scan.omitted.into_inner();
        let gap = [LeftOut::Home, LeftOut::OutOfTime]
            .into_iter()
            .find(|why| omitted.left_out.contains_key(why));
        // The folders that it could not reach may still be there.
        let has_seen_all = gap.is_none() && !omitted.left_out.contains_key(&LeftOut::Unreadable);
        for folder in scan.unvisited.into_inner().into_keys().filter(|_| has_seen_all) {
            self.execute("DELETE FROM folders WHERE folder = ?", [folder])?;
        }
        self.save_tree(
            tree,
            &Tree { path: root.path.clone(), top, taken_ns: scan.began_ns, omitted },
        )?;
        Ok(Snapshot { differences: scan.differences.into_inner(), gap })
    }
}

impl Scan<'_> {
    fn root(&self, path: &Path, last: Option<Entry>) -> Result<Entry, Error> {
        let past = if last.is_some() { Past::Listed } else { Past::Unknown };
        let place = Place { rules: None, has_same_rules: false, past, depth: 0 };
        let last = last.unwrap_or_default();
        match fs::symlink_metadata(path) {
            Ok(found) if found.is_dir() && self.is_deep => {
                let threads = std::thread::available_parallelism()?.get().min(MAX_THREADS);
                let pool = rayon::ThreadPoolBuilder::new()
                    .num_threads(threads)
                    .stack_size(STACK_BYTES)
                    .build();
                pool.map_err(io::Error::other)?.install(|| self.visit(path, &found, last, place))
            }
            Ok(found) => self.visit(path, &found, last, place),
            Err(error) if is_gone(&error) => {
                self.note_gone(path, last, past);
                Ok(Entry::default())
            }
            Err(_) => Ok(self.leave_out(path, Stamp::default(), LeftOut::Unreadable)),
        }
    }

    fn visit(
        &self,
        path: &Path,
        found: &Metadata,
        last: Entry,
        place: Place<'_>,
    ) -> Result<Entry, Error> {
        let stamp = Stamp::of(found);
        let entry = match self.reason_to_leave_out(path, found, &last, place) {
            // The call that has made git ignore a folder may have changed what is in it too.
            Some(LeftOut::Ignored)
                if last.state.is_folder() && !last.is_fresh && found.is_dir() =>
            {
                Entry { is_fresh: true, ..self.folder(path, found, last, place)? }
            }
            Some(why) => self.leave_out(path, stamp, why),
            None if found.is_dir() => self.folder(path, found, last, place)?,
            None => self.file(path, found, last)?,
        };
        let is_old = (1..self.last_ns - TICK_NS).contains(&stamp.identity.born_ns)
            && (found.is_dir() || found.nlink() == 1);
        self.compare(path, last, entry, is_old, place.past);
        Ok(entry)
    }

    fn reason_to_leave_out(
        &self,
        path: &Path,
        found: &Metadata,
        last: &Entry,
        place: Place<'_>,
    ) -> Option<LeftOut> {
        let is_ignored = |rules: &Rules<'_>| match last.state {
            State::Folder { .. } | State::LeftOut { why: LeftOut::Ignored, .. }
                if place.has_same_rules && !last.is_fresh && last.stamp == Stamp::of(found) =>
            {
                last.state.left_out().is_some()
            }
            _ => rules.ignore(path, found.is_dir()),
        };
        let is_root = place.rules.is_none();
        let may_be_ignored = found.is_dir() || found.len() > SMALL_FILE_BYTES;
        if is_gits_own(if is_root { path } else { path.file_name()?.as_ref() }) {
            Some(LeftOut::Git)
        } else if (is_root || found.is_dir()) && path.starts_with(&self.data_dir) {
            Some(LeftOut::Ignored)
        } else if is_root && self.is_deep && found.is_dir() && holds_home(path) {
            Some(LeftOut::Home)
        } else if may_be_ignored && place.rules.is_some_and(is_ignored) {
            Some(LeftOut::Ignored)
        } else if found.is_file() {
            (found.len() > self.store.limits.max_file_bytes()).then_some(LeftOut::TooLarge)
        } else {
            (!found.is_dir() && !found.is_symlink()).then_some(LeftOut::Special)
        }
    }

    fn leave_out(&self, path: &Path, stamp: Stamp, why: LeftOut) -> Entry {
        if !why.is_by_design() {
            self.omitted
                .lock()
                .left_out
                .entry(why)
                .or_insert_with(|| (0, ExactPath(path.to_owned())))
                .0 += 1;
        }
        Entry { state: stamp.left_out(why), stamp, ..Entry::default() }
    }

    fn file(&self, path: &Path, found: &Metadata, last: Entry) -> Result<Entry, Error> {
        let stamp = Stamp::of(found);
        let has_room = self.room_bytes.load(Ordering::Relaxed) > found.len() as i64;
        let is_known = last.stamp == stamp && last.state.blob().is_some() && !last.is_fresh;
        let entry = if is_known && !(last.is_unstored && has_room) {
            last
        } else if Instant::now() > self.deadline {
            self.leave_out(path, stamp, LeftOut::OutOfTime)
        } else {
            let bytes = match state::read(path, found) {
                Ok(bytes) => bytes,
                Err(error) if is_gone(&error) => return Ok(Entry::default()),
                Err(_) => {
                    let unread = self.leave_out(path, stamp, LeftOut::Unreadable);
                    let kept =
                        last.state.blob().filter(|_| stamp.differs_only_in_mode(&last.stamp));
                    return Ok(kept.map_or(unread, |blob| Entry {
                        state: state::holding(found, blob),
                        stamp,
                        is_fresh: true,
                        ..last
                    }));
                }
            };
            let blob = self.store.name_of(&bytes);
            let is_new = !self.store.has(blob)?;
            if is_new && has_room {
                self.room_bytes
                    .fetch_sub(self.store.put(blob, &bytes, false)? as i64, Ordering::Relaxed);
            }
            let is_fresh = state::settled_time(found, self.began_ns).is_none();
            Entry {
                state: state::holding(found, blob),
                stamp,
                is_fresh,
                is_unstored: is_new && !has_room,
            }
        };
        if entry.is_unstored {
            self.omitted.lock().for_lack_of_room += 1;
        }
        Ok(entry)
    }

    fn folder(
        &self,
        path: &Path,
        found: &Metadata,
        last: Entry,
        place: Place<'_>,
    ) -> Result<Entry, Error> {
        let stamp = Stamp::of(found);
        let entry =
            Entry { state: State::Folder { mode: stamp.permissions() }, stamp, ..Entry::default() };
        if !self.is_deep {
            return Ok(entry);
        } else if Instant::now() > self.deadline {
            return Ok(self.leave_out(path, stamp, LeftOut::OutOfTime));
        }
        let name = self.name_of(path);
        let sealed = self.unvisited.lock().remove(&name);
        let listed = self.unsealed(sealed);
        let past = match last.state {
            _ if place.past == Past::Unknown => Past::Unknown,
            State::Folder { .. } => listed.as_ref().map_or(Past::Unknown, |_| Past::Listed),
            State::LeftOut { identity, .. } if identity == stamp.identity => Past::Unknown,
            _ => Past::Empty,
        };
        let listed = listed.filter(|_| past != Past::Empty);

        let has_times = self.device_with_folder_times == Some(found.dev());
        let changed_ns = state::settled_time(found, self.began_ns).filter(|_| has_times);
        let with_same_names = listed.as_ref().filter(|listed| {
            changed_ns.is_some() && listed.changed_ns == changed_ns && last.stamp == stamp
        });
        let unsettled =
            with_same_names.and_then(|listed| folder::read_unsettled(path, listed).ok());
        let has_same_names = unsettled.is_some();
        let children = match unsettled.map_or_else(|| folder::read(path), Ok) {
            Ok(children) if place.depth < MAX_DEPTH => children,
            Err(error) if is_gone(&error) => return Ok(Entry::default()),
            _ => {
                let unread = self.leave_out(path, stamp, LeftOut::Unreadable);
                // Its own mode has locked it, so it stays as it is listed until that changes.
                let is_locked = past == Past::Listed
                    && stamp.permissions() & 0o500 != 0o500
                    && stamp.identity == last.stamp.identity;
                return Ok(if is_locked { entry } else { unread });
            }
        };
        let was_listed = listed.is_some();
        let mut listed = listed.unwrap_or_default();

        let of_root = place.rules.is_none().then(|| Rules::of_root(path));
        let outer = place.rules.or(of_root.as_ref()).expect("one of them is there");
        let has_own = has_same_names && listed.get(rules::FILE.as_bytes()).is_some()
            || children.iter().any(|(name, _)| name.as_slice() == rules::FILE.as_bytes());
        let own = has_own.then(|| outer.within(path));
        let rules = own.as_ref().unwrap_or(outer);
        let has_same_rules = listed.rules == rules.digest;
        let inside = Place { rules: Some(rules), has_same_rules, past, depth: place.depth + 1 };
        let entries = children.into_par_iter().map(|(name, found)| {
            let last = listed.get(&name).copied().unwrap_or_default();
            Ok((self.visit(&path.join(OsStr::from_bytes(&name)), &found, last, inside)?, name))
        });
        let entries: Vec<(Entry, ByteBuf)> = entries.collect::<Result<_, Error>>()?;

        let mut is_same = was_listed && has_same_rules && listed.changed_ns == changed_ns;
        if has_same_names {
            for (entry, name) in entries {
                let at = listed.place_of(&name).expect("it is from the listing");
                is_same &= std::mem::replace(&mut listed.entries[at].1, entry) == entry;
            }
        } else {
            let entries = entries.into_iter().map(|(entry, name)| (name, entry)).collect();
            let earlier = std::mem::replace(&mut listed.entries, entries);
            is_same &= earlier == listed.entries;
            for (name, last) in earlier.iter().filter(|(name, _)| listed.get(name).is_none()) {
                self.note_gone(&path.join(OsStr::from_bytes(name)), *last, past);
            }
        }
        if !is_same {
            self.store.save_listing(
                self.tree,
                name,
                &Listing { rules: rules.digest, changed_ns, ..listed },
            )?;
        }
        Ok(entry)
    }

    /// Notes a difference, and all that was in a folder that is one no more.
    fn compare(&self, path: &Path, before: Entry, after: Entry, is_old: bool, past: Past) {
        let is_left_out = before.state.left_out().or(after.state.left_out()).is_some();
        // Only the rules or the limits have changed.
        let is_untouched = is_left_out && before.stamp == after.stamp;
        if past == Past::Unknown || before.state == after.state || is_untouched {
            return;
        }
        self.differences.lock().push(Difference { path: path.to_owned(), before, after, is_old });
        let is_still_there =
            after.state.is_folder() || is_left_out && after.stamp.identity == before.stamp.identity;
        if before.state.is_folder() && !is_still_there {
            let sealed = self.unvisited.lock().get(&self.name_of(path)).cloned();
            for (name, last) in self.unsealed(sealed).unwrap_or_default().entries {
                self.note_gone(&path.join(OsStr::from_bytes(&name)), last, past);
            }
        }
    }

    fn note_gone(&self, path: &Path, last: Entry, past: Past) {
        self.compare(path, last, Entry::default(), false, past);
    }

    fn name_of(&self, folder: &Path) -> i64 {
        self.store.row_name(&[&self.tree.to_le_bytes(), folder.as_os_str().as_bytes()])
    }

    fn unsealed(&self, sealed: Option<Vec<u8>>) -> Option<Listing> {
        self.store.unseal(sealed?).ok()
    }
}

fn holds_home(folder: &Path) -> bool {
    let home = std::env::home_dir().and_then(|home| fs::canonicalize(home).ok());
    folder.parent().is_none() || home.is_some_and(|home| home.starts_with(folder))
}
