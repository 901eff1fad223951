//! Writes what a plan says. It opens each folder from the root down, and so goes through no link.
//!
//! A new file is whole and synced before it gets its name, and nothing is removed before that.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use deedlog_events::undo::{Obstacle, StepStatus, Verdict};
use rustix::fs::{
    AtFlags, Mode, OFlags, RenameFlags, chmodat, fstat, mkdirat, openat, renameat, renameat_with,
    symlinkat, unlinkat,
};
use rustix::io::Errno;

use super::plan::{Action, verdict_of};
use crate::rewind::{OWNER_ALL, Stuck};
use crate::state::{Blob, State};
use crate::{Error, Store};

const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC).union(OFlags::NONBLOCK);

/// A name in an open folder.
struct Place<'a> {
    path: &'a Path,
    folder: OwnedFd,
    name: &'a OsStr,
    /// The mode of a read-only folder, which gets it back once the work is done.
    locked_mode: Option<Mode>,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        if let Some(mode) = self.locked_mode {
            let _ = chmodat(&self.folder, ".", mode, AtFlags::empty());
        }
    }
}

struct Stop(Verdict);

impl<E: Into<io::Error>> From<E> for Stop {
    fn from(error: E) -> Self {
        Self(Verdict::new(StepStatus::Failed, format!("it is left as it is: {}", error.into())))
    }
}

/// Each action that is ready becomes undone, or else says why not.
pub(super) fn carry_out(store: &Store, actions: &mut [Action], progress: impl Fn(u64, u64)) {
    let total = 2 * actions.len();
    let mut stopped = HashSet::new();
    // Down the tree for what is made, and then up again for what goes.
    let order = (0..actions.len()).chain((0..actions.len()).rev());
    for (done, at) in order.enumerate() {
        progress(done as u64 / 2, total as u64 / 2);
        let action = &actions[at];
        let is_way_down = done < actions.len();
        let result = match action.other_half.map(|other| &actions[other]) {
            _ if !action.is(StepStatus::Ready) => continue,
            _ if !action.acts() => Ok(()),
            Some(source) if is_way_down && action.current.is_absent() => {
                rename(store, source, action)
            }
            Some(other)
                if !is_way_down
                    && (other.is(StepStatus::Failed) || other.is(StepStatus::Blocked)) =>
            {
                Err(Stop(other.verdict.clone()))
            }
            Some(_) => Ok(()),
            None if is_way_down => make(store, action),
            None if stopped.contains(&action.group) && action.target.is_absent() => {
                Err(Stop(Verdict::new(
                    StepStatus::Failed,
                    "it stays, since it could not be put back under its old name",
                )))
            }
            None => finish(store, action),
        };
        match result {
            Ok(()) if is_way_down => {}
            Ok(()) => actions[at].verdict = Verdict::undone(),
            Err(Stop(verdict)) => {
                stopped.insert(action.group);
                actions[at].verdict = verdict;
            }
        }
    }
    let changed = actions.iter().filter(|action| action.acts() && action.is(StepStatus::Undone));
    for folder in changed.filter_map(|action| action.path.parent()).collect::<BTreeSet<_>>() {
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
    }
}

/// What an interrupted undo may have left beside a file.
pub(super) fn remove_staged(path: &Path, number: u64) {
    if let Ok(place) = Place::open(path, false) {
        place.unstage(&staged_name(number));
    }
}

fn staged_name(number: u64) -> String {
    format!(".deedlog-{number}")
}

fn make(store: &Store, action: &Action) -> Result<(), Stop> {
    match (action.current, action.target) {
        (State::Folder { mode }, _) if mode & OWNER_ALL != OWNER_ALL => {
            Place::open(&action.path, false)?.set_mode(mode | OWNER_ALL)
        }
        (State::Folder { .. }, _) | (_, State::Absent) => Ok(()),
        (State::File { blob, .. }, State::File { blob: same, mode }) if blob == same => {
            Place::open(&action.path, false)?.set_mode(mode)
        }
        _ => replace(store, action),
    }
}

fn finish(store: &Store, action: &Action) -> Result<(), Stop> {
    match (action.current, action.target) {
        (_, State::Folder { mode }) => Place::open(&action.path, false)?.set_mode(mode),
        (_, State::Absent) => {
            let place = Place::open(&action.path, false)?;
            require_unchanged(store, action)?;
            place.remove(action.current)
        }
        (State::Folder { .. }, _) => replace(store, action),
        _ => Ok(()),
    }
}

fn replace(store: &Store, action: &Action) -> Result<(), Stop> {
    let place = Place::open(&action.path, true)?;
    let staged = staged_name(action.number);
    let replaced = place.stage(store, &staged, action.target).and_then(|()| {
        require_unchanged(store, action)?;
        let changes_type = action.current.is_folder() != action.target.is_folder();
        if changes_type && !action.current.is_absent() {
            place.remove(action.current)?;
        } else if !action.current.is_absent() {
            return Ok(renameat(&place.folder, &staged, &place.folder, place.name)?);
        }
        place.take(&place.folder, staged.as_ref())
    });
    replaced.inspect_err(|_| place.unstage(&staged))
}

fn rename(store: &Store, source: &Action, action: &Action) -> Result<(), Stop> {
    let from = Place::open(&source.path, false)?;
    let to = Place::open(&action.path, true)?;
    require_unchanged(store, source)?;
    to.take(&from.folder, from.name)
}

fn require_unchanged(store: &Store, action: &Action) -> Result<(), Stop> {
    let now = store.look_at(&action.path, action.current);
    if now == action.current || now.is_folder() && action.current.is_folder() {
        return Ok(());
    }
    Err(Stop(Verdict::blocked(
        Obstacle::ChangedSince,
        "it changed while the undo ran, and is left alone",
    )))
}

fn bytes_of(store: &Store, blob: Blob) -> Result<Vec<u8>, Stop> {
    store.get(blob).map_err(|error: Error| Stop(verdict_of(Stuck::Store(error))))
}

impl<'a> Place<'a> {
    fn open(path: &'a Path, make_folders: bool) -> Result<Self, Stop> {
        let flags = deedlog_platform::passing_flags() | OFlags::DIRECTORY | NO_LINK;
        let (above, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        let mut folder = rustix::fs::open("/", flags, Mode::empty())?;
        for part in above.iter().skip(1) {
            let mut opened = openat(&folder, part, flags, Mode::empty());
            if make_folders && matches!(opened, Err(Errno::NOENT)) {
                mkdirat(&folder, part, Mode::RWXU | Mode::RWXG | Mode::RWXO)?;
                opened = openat(&folder, part, flags, Mode::empty());
            }
            folder = match opened {
                Err(Errno::LOOP | Errno::NOTDIR) => return Err(Stop(Obstacle::ThroughLink.into())),
                opened => opened?,
            };
        }
        let mode = Mode::from_raw_mode(fstat(&folder)?.st_mode);
        let is_unlocked = !mode.contains(Mode::WUSR)
            && chmodat(&folder, ".", mode | Mode::WUSR, AtFlags::empty()).is_ok();
        Ok(Self { path, folder, name, locked_mode: is_unlocked.then_some(mode) })
    }

    /// Makes `target` under another name in this folder.
    fn stage(&self, store: &Store, staged: &str, target: State) -> Result<(), Stop> {
        match target {
            State::File { blob, mode } => {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | NO_LINK;
                let mut file =
                    File::from(openat(&self.folder, staged, flags, Mode::RUSR | Mode::WUSR)?);
                file.write_all(&bytes_of(store, blob)?)?;
                self.keep_owner(&file);
                file.set_permissions(PermissionsExt::from_mode(mode))?;
                Ok(file.sync_all()?)
            }
            State::Link { blob } => Ok(symlinkat(bytes_of(store, blob)?, &self.folder, staged)?),
            State::Folder { mode } => {
                mkdirat(&self.folder, staged, Mode::RWXU)?;
                let folder = File::from(openat(
                    &self.folder,
                    staged,
                    OFlags::RDONLY | NO_LINK,
                    Mode::empty(),
                )?);
                self.keep_owner(&folder);
                Ok(folder.set_permissions(PermissionsExt::from_mode(mode | OWNER_ALL))?)
            }
            State::Absent | State::LeftOut { .. } => Err(Errno::INVAL.into()),
        }
    }

    /// That of the file that it replaces, or else of its folder. Only root can give a file away, and else it is the user's own.
    fn keep_owner(&self, new: &File) {
        if let Some(old) = self.path.ancestors().find_map(|path| fs::symlink_metadata(path).ok()) {
            let _ = std::os::unix::fs::fchown(new, Some(old.uid()), Some(old.gid()));
        }
    }

    fn unstage(&self, staged: &str) {
        let _ = unlinkat(&self.folder, staged, AtFlags::empty())
            .or_else(|_| unlinkat(&self.folder, staged, AtFlags::REMOVEDIR));
    }

    /// Gives another file this name, which must be free.
    fn take(&self, folder: &OwnedFd, name: &OsStr) -> Result<(), Stop> {
        match renameat_with(folder, name, &self.folder, self.name, RenameFlags::NOREPLACE) {
            // Network file systems lack the flag.
            Err(Errno::INVAL | Errno::NOTSUP) if fs::symlink_metadata(self.path).is_err() => {
                Ok(renameat(folder, name, &self.folder, self.name)?)
            }
            renamed => Ok(renamed?),
        }
    }

    fn remove(&self, current: State) -> Result<(), Stop> {
        let flags = if current.is_folder() { AtFlags::REMOVEDIR } else { AtFlags::empty() };
        Ok(unlinkat(&self.folder, self.name, flags)?)
    }

    fn set_mode(&self, mode: u32) -> Result<(), Stop> {
        match openat(&self.folder, self.name, OFlags::RDONLY | NO_LINK, Mode::empty()) {
            // A link would have given another error.
            Err(Errno::ACCESS) => Ok(chmodat(
                &self.folder,
                self.name,
                Mode::from_raw_mode(mode as _),
                AtFlags::empty(),
            )?),
            opened => Ok(File::from(opened?).set_permissions(PermissionsExt::from_mode(mode))?),
        }
    }
}
