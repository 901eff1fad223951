//! Copies of the stores in a data directory. They stay sealed.
//!
//! In a backup a store is a database of its lists, and beside that the objects that they need, in numbered
//! packs. A pack changes only when one of those is needed no more. Snapshots are left out, and taken afresh.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};

use super::objects::names;
use super::sweep::ERASED_THROUGH;
use super::{EXTENSION, FOLDER, FORMAT, TABLES};
use crate::Error;

const PACK_EXTENSION: &str = "pack";
const UNFINISHED_EXTENSION: &str = "part";
/// A pack ends at the object that takes it past this size.
const PACK_BYTES: usize = 16 * 1024 * 1024;
const OTHER_TABLES: [&str; 3] = ["notes", "lists", "unsent"];

type Name = [u8; 32];

/// Brings the copy of each store to how that stands at one moment, and returns once it is on disk.
pub fn back_up_stores(data: &Path, backup: &Path) -> Result<(), Error> {
    copy_each(data, backup, back_up)
}

pub fn restore_stores(backup: &Path, data: &Path) -> Result<(), Error> {
    copy_each(backup, data, restore)
}

fn copy_each(
    from_dir: &Path,
    to_dir: &Path,
    copy: fn(&Path, &Path) -> Result<(), Error>,
) -> Result<(), Error> {
    let from = from_dir.join(FOLDER);
    let to = to_dir.join(FOLDER);
    if !from.try_exists()? {
        return Ok(());
    }
    DirBuilder::new().recursive(true).mode(0o700).create(&to)?;
    let folder = File::open(&to)?;
    folder.lock()?;
    files_in(&to, UNFINISHED_EXTENSION)?.into_iter().try_for_each(fs::remove_file)?;
    for store in files_in(&from, EXTENSION)? {
        copy(&store, &to.join(store.file_name().unwrap_or_default()))?;
    }
    folder.sync_all()?;
    Ok(File::open(to_dir)?.sync_all()?)
}

/// New packs come first and old objects go last, so at each moment the packs have all that the database needs.
fn back_up(from: &Path, to: &Path) -> Result<(), Error> {
    let store = read_only(from)?;
    store.execute_batch("BEGIN")?;
    let live = needed_by_lists(&store)?;
    let mut new: HashSet<&Name> = live.iter().collect();
    let mut outdated = Vec::new();
    let packs = packs_of(to)?;
    for (_, pack) in &packs {
        let mut names = names_in(&read_only(pack)?)?;
        let count = names.len();
        names.retain(|name| new.remove(name));
        outdated.extend((names.len() < count).then_some((pack, names)));
    }

    let mut new = live.iter().filter(|name| new.contains(name)).peekable();
    let mut number = packs.last().map_or(0, |(last, _)| *last);
    while new.peek().is_some() {
        number += 1;
        write_pack(
            &store,
            &mut new,
            PACK_BYTES,
            &to.with_extension(format!("{number}.{PACK_EXTENSION}")),
        )?;
    }
    write_database(to, |copy| {
        OTHER_TABLES.iter().try_for_each(|table| copy_rows(&store, copy, table))?;
        // A restored ledger numbers its erasures anew, so the copy must look at all of them again.
        Ok(copy.execute("DELETE FROM notes WHERE name = ?", [ERASED_THROUGH]).map(drop)?)
    })?;
    for (pack, names) in outdated {
        match names.is_empty() {
            true => fs::remove_file(pack)?,
            false => write_pack(&store, &mut names.iter(), usize::MAX, pack)?,
        }
    }
    Ok(())
}

fn restore(from: &Path, to: &Path) -> Result<(), Error> {
    write_database(to, |store| {
        let database = read_only(from)?;
        OTHER_TABLES
            .iter()
            .chain(&["objects"])
            .try_for_each(|table| copy_rows(&database, store, table))?;
        packs_of(from)?
            .iter()
            .try_for_each(|(_, pack)| copy_rows(&read_only(pack)?, store, "objects"))
    })
}

/// It takes from `names` until it has `max_bytes`.
fn write_pack<'a>(
    store: &Connection,
    names: &mut impl Iterator<Item = &'a Name>,
    max_bytes: usize,
    path: &Path,
) -> Result<(), Error> {
    write_database(path, |pack| {
        let mut select = store.prepare("SELECT is_chunked, body FROM objects WHERE name = ?")?;
        let mut insert = pack.prepare("INSERT INTO objects VALUES (?, ?, ?)")?;
        let mut bytes = 0;
        while bytes < max_bytes
            && let Some(name) = names.next()
        {
            let (is_chunked, body): (bool, Vec<u8>) =
                select.query_row([name], |row| row.try_into())?;
            insert.execute((name, is_chunked, &body))?;
            bytes += body.len();
        }
        Ok(())
    })
}

/// Replaces a file whole. One that would have the same bytes stays as it is.
fn write_database(
    path: &Path,
    fill: impl FnOnce(&Connection) -> Result<(), Error>,
) -> Result<(), Error> {
    let unfinished = path.with_added_extension(UNFINISHED_EXTENSION);
    let database = Connection::open(&unfinished)?;
    database.execute_batch(&format!(
        "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = OFF; PRAGMA secure_delete = ON; PRAGMA user_version = {FORMAT}; BEGIN; {TABLES}"
    ))?;
    fill(&database)?;
    database.execute_batch("COMMIT")?;
    drop(database);
    if path.try_exists()? && fs::read(path)? == fs::read(&unfinished)? {
        return Ok(fs::remove_file(unfinished)?);
    }
    File::open(&unfinished)?.sync_all()?;
    fs::rename(unfinished, path)?;
    Ok(File::open(path.parent().unwrap_or(path))?.sync_all()?)
}

fn copy_rows(from: &Connection, to: &Connection, table: &str) -> Result<(), Error> {
    let mut select = from.prepare(&format!("SELECT * FROM {table}"))?;
    let columns = select.column_count();
    let mut insert = to.prepare(&format!(
        "INSERT OR IGNORE INTO {table} VALUES ({})",
        vec!["?"; columns].join(", ")
    ))?;
    let mut rows = select.query([])?;
    while let Some(row) = rows.next()? {
        let values = (0..columns)
            .map(|column| row.get(column))
            .collect::<Result<Vec<rusqlite::types::Value>, _>>()?;
        insert.execute(rusqlite::params_from_iter(values))?;
    }
    Ok(())
}

/// With their chunks.
fn needed_by_lists(store: &Connection) -> Result<Vec<Name>, Error> {
    let mut needed = HashSet::new();
    let mut lists = store.prepare("SELECT needs FROM lists")?;
    for needs in lists.query_map([], |row| row.get::<_, Vec<u8>>(0))? {
        needed.extend(names(&needs?).map(|blob| blob.0));
    }
    let mut chunked = store.prepare("SELECT name, body FROM objects WHERE is_chunked")?;
    for file in chunked.query_map([], |row| <(Name, Vec<u8>)>::try_from(row))? {
        let (name, chunks) = file?;
        if needed.contains(&name) {
            needed.extend(names(&chunks).map(|blob| blob.0));
        }
    }
    let mut stored = names_in(store)?;
    stored.retain(|name| needed.contains(name));
    Ok(stored)
}

fn names_in(database: &Connection) -> Result<Vec<Name>, Error> {
    let mut select = database.prepare("SELECT name FROM objects")?;
    Ok(select.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?)
}

/// Each with its number, in order.
fn packs_of(store: &Path) -> Result<Vec<(u64, PathBuf)>, Error> {
    let number_of = |pack: &Path| {
        let numbered = pack.with_extension("");
        let is_its = numbered.with_extension(EXTENSION) == store;
        numbered.extension()?.to_str()?.parse().ok().filter(|_| is_its)
    };
    let packs = files_in(store.parent().unwrap_or(store), PACK_EXTENSION)?.into_iter();
    let mut packs: Vec<_> = packs.filter_map(|pack| Some((number_of(&pack)?, pack))).collect();
    packs.sort();
    Ok(packs)
}

fn files_in(folder: &Path, extension: &str) -> Result<Vec<PathBuf>, Error> {
    let mut files: Vec<PathBuf> =
        fs::read_dir(folder)?.map(|file| Ok(file?.path())).collect::<std::io::Result<_>>()?;
    files.retain(|path| path.extension() == Some(extension.as_ref()));
    Ok(files)
}

fn read_only(path: &Path) -> rusqlite::Result<Connection> {
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)
}
