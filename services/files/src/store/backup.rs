//! Copies of the stores in a data directory. They stay sealed.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use rusqlite::{Connection, OpenFlags};

use super::sweep::ERASED_THROUGH;
use super::{EXTENSION, FOLDER};
use crate::Error;

/// Copies each as it stands at one moment, and returns once that is on disk.
pub fn copy_stores(from_data: &Path, to_data: &Path) -> Result<(), Error> {
    let from = from_data.join(FOLDER);
    let to = to_data.join(FOLDER);
    if !from.try_exists()? {
        return Ok(());
    }
    DirBuilder::new().mode(0o700).create(&to)?;
    let copy_all = || {
        for file in fs::read_dir(from)? {
            let file = file?;
            if file.path().extension() == Some(EXTENSION.as_ref()) {
                copy(&file.path(), &to.join(file.file_name()))?;
            }
        }
        File::open(&to)?.sync_all()?;
        Ok(File::open(to_data)?.sync_all()?)
    };
    copy_all().inspect_err(|_| drop(fs::remove_dir_all(&to)))
}

fn copy(from: &Path, to: &Path) -> Result<(), Error> {
    let unfinished = to.with_extension("part");
    let original = Connection::open_with_flags(from, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    original.execute("VACUUM INTO CAST(? AS TEXT)", [unfinished.as_os_str().as_encoded_bytes()])?;
    let copy = Connection::open(&unfinished)?;
    // A restored ledger numbers its erasures anew, so the copy must look at all of them again.
    copy.execute("DELETE FROM notes WHERE name = ?", [ERASED_THROUGH])?;
    drop(copy);
    File::open(&unfinished)?.sync_all()?;
    Ok(fs::rename(unfinished, to)?)
}
