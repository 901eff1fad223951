//! Reads a folder. Where no name in it has come or gone, its files are only looked at.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{AtFlags, Mode, OFlags};
use serde_bytes::ByteBuf;

use super::tree::Listing;
use crate::state::is_gone;

/// What is in a folder, by name.
pub(super) fn read(folder: &Path) -> io::Result<Vec<(ByteBuf, Metadata)>> {
    let mut children = Vec::new();
    for child in fs::read_dir(folder)? {
        let child = child?;
        match child.metadata() {
            Ok(found) => children.push((ByteBuf::from(child.file_name().into_vec()), found)),
            Err(error) if is_gone(&error) => {}
            Err(error) => return Err(error),
        }
    }
    children.sort_unstable_by(|(one, _), (other, _)| one.cmp(other));
    Ok(children)
}

/// For a folder that has the names of its listing: all but the files that are stored and are as they were.
pub(super) fn read_unsettled(
    folder: &Path,
    listing: &Listing,
) -> io::Result<Vec<(ByteBuf, Metadata)>> {
    let opened = rustix::fs::open(
        folder,
        OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC,
        Mode::empty(),
    )?;
    let mut children = Vec::new();
    for (name, last) in &listing.entries {
        let is_settled = last.state.blob().is_some()
            && !last.is_fresh
            && !last.is_unstored
            && last.stamp.matches(&rustix::fs::statat(
                &opened,
                name.as_slice(),
                AtFlags::SYMLINK_NOFOLLOW,
            )?);
        if !is_settled {
            children
                .push((name.clone(), fs::symlink_metadata(folder.join(OsStr::from_bytes(name)))?));
        }
    }
    Ok(children)
}

/// The device of `root`, if a folder there is known to get a new time whenever a name in it comes or goes.
pub(super) fn device_with_folder_times(root: &Path) -> Option<u64> {
    Some(fs::metadata(root).ok()?.dev()).filter(|_| deedlog_platform::has_folder_times(root))
}
