//! What is at a path.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use deedlog_events::files::LeftOut;
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

const PERMISSION_BITS: u32 = 0o7777;
const SECOND_NS: i64 = 1_000_000_000;
/// Longer than a tick of the clock that stamps files.
pub(crate) const TICK_NS: i64 = 20_000_000;

/// The keyed hash of a file's bytes, of a chunk of them, or of a link's target.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Blob(#[serde(with = "serde_bytes")] pub(crate) [u8; 32]);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum State {
    #[default]
    Absent,
    File {
        blob: Blob,
        mode: u32,
    },
    Link {
        blob: Blob,
    },
    Folder {
        mode: u32,
    },
    /// It is known only well enough to tell that it has changed, or moved.
    LeftOut {
        why: LeftOut,
        identity: Identity,
        size: u64,
        modified_ns: i64,
    },
}

/// It stays the same through a rename. An inode alone may be used again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Identity {
    inode: u64,
    /// 0 where the file system does not say.
    pub(crate) born_ns: i64,
}

/// While this stays the same, so do the bytes. A program can set the time of modification, but not that of the change.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub(crate) identity: Identity,
    mode: u32,
    size: u64,
    modified_ns: i64,
    changed_ns: i64,
}

impl State {
    pub(crate) fn blob(self) -> Option<Blob> {
        match self {
            Self::File { blob, .. } | Self::Link { blob } => Some(blob),
            Self::Absent | Self::Folder { .. } | Self::LeftOut { .. } => None,
        }
    }

    pub(crate) fn left_out(self) -> Option<LeftOut> {
        if let Self::LeftOut { why, .. } = self { Some(why) } else { None }
    }

    pub(crate) fn is_folder(self) -> bool {
        matches!(self, Self::Folder { .. })
    }

    pub(crate) fn is_absent(self) -> bool {
        self == Self::Absent
    }
}

impl Stamp {
    /// That of a folder leaves out what changes with the files in it.
    pub(crate) fn of(found: &Metadata) -> Self {
        let identity =
            Identity { inode: found.ino(), born_ns: found.created().map_or(0, nanoseconds) };
        let of_folder = Self { identity, mode: found.mode(), ..Self::default() };
        if found.is_dir() {
            return of_folder;
        }
        Self {
            size: found.len(),
            modified_ns: time(found.mtime(), found.mtime_nsec()),
            changed_ns: time(found.ctime(), found.ctime_nsec()),
            ..of_folder
        }
    }

    #[allow(clippy::unnecessary_cast, reason = "the types differ between systems")]
    pub(crate) fn matches(&self, found: &rustix::fs::Stat) -> bool {
        self.identity.inode == found.st_ino as u64
            && self.mode == found.st_mode as u32
            && self.size == found.st_size as u64
            && self.modified_ns == time(found.st_mtime as i64, found.st_mtime_nsec as i64)
            && self.changed_ns == time(found.st_ctime as i64, found.st_ctime_nsec as i64)
    }

    pub(crate) fn differs_only_in_mode(&self, earlier: &Self) -> bool {
        *self == Self { mode: self.mode, changed_ns: self.changed_ns, ..*earlier }
    }

    pub(crate) fn permissions(&self) -> u32 {
        self.mode & PERMISSION_BITS
    }

    pub(crate) fn left_out(&self, why: LeftOut) -> State {
        State::LeftOut {
            why,
            identity: self.identity,
            size: self.size,
            modified_ns: self.modified_ns,
        }
    }
}

fn time(seconds: i64, ns: i64) -> i64 {
    seconds.wrapping_mul(SECOND_NS).wrapping_add(ns)
}

/// When it last changed, if a change after `time_ns` is sure to give another time. Some file systems count in two seconds.
pub(crate) fn settled_time(found: &Metadata, time_ns: i64) -> Option<i64> {
    let tick_ns = if found.ctime_nsec() == 0 { 2 * SECOND_NS } else { TICK_NS };
    Some(time(found.ctime(), found.ctime_nsec()))
        .filter(|changed_ns| *changed_ns < time_ns - tick_ns)
}

/// Of a file or a link with these bytes.
pub(crate) fn holding(found: &Metadata, blob: Blob) -> State {
    if found.is_symlink() {
        State::Link { blob }
    } else {
        State::File { blob, mode: found.mode() & PERMISSION_BITS }
    }
}

pub(crate) fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}

/// A file's bytes, or a link's target. It follows no link, and waits for no pipe that has taken the file's place.
pub(crate) fn read(path: &Path, found: &Metadata) -> io::Result<Vec<u8>> {
    if found.is_symlink() {
        return Ok(std::fs::read_link(path)?.into_os_string().into_vec());
    }
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    let mut bytes = Vec::with_capacity(found.len() as usize);
    file.take(found.len()).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

/// In any case, since some file systems know none.
pub(crate) fn is_gits_own(path: &Path) -> bool {
    path.iter().any(|name| name.eq_ignore_ascii_case(".git"))
}
