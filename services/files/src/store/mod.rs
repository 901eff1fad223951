//! A machine's store for one ledger: a SQLite database that hooks, gateways and commands share.
//!
//! All that is in it is sealed, or named by a keyed hash. What is deleted is overwritten.

mod backup;
mod objects;
mod search;
mod sweep;

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use deedlog_config::Snapshots;
use deedlog_events::Id;
use deedlog_seal::{Key, Sealed};
use parking_lot::{Mutex, MutexGuard};
use rusqlite::config::DbConfig;
use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params, Row, ToSql};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::backup::{back_up_stores, restore_stores};
pub use self::search::Found;
use crate::Error;

/// In the data directory.
pub const FOLDER: &str = "files";
const EXTENSION: &str = "db";
const FORMAT: u32 = 1;
/// Longer than one snapshot may take.
const LOCK_WAIT: Duration = Duration::from_secs(12);
const NAME_CHARS: usize = 16;

/// A process lives for one call, and reads the whole log when it opens. So the log is kept short.
const SETTINGS: &str =
    "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON; PRAGMA cache_size = -32000;
    PRAGMA wal_autocheckpoint = 100; PRAGMA journal_size_limit = 0;";
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS objects (name BLOB UNIQUE, is_chunked INTEGER, body BLOB);
    CREATE TABLE IF NOT EXISTS trees (tree INTEGER PRIMARY KEY, body BLOB);
    CREATE TABLE IF NOT EXISTS folders (folder INTEGER PRIMARY KEY, tree INTEGER, body BLOB);
    CREATE INDEX IF NOT EXISTS folders_by_tree ON folders (tree);
    CREATE TABLE IF NOT EXISTS open_calls (call TEXT, body BLOB);
    CREATE TABLE IF NOT EXISTS lists (list TEXT, call TEXT, run TEXT, tree INTEGER, needs BLOB);
    CREATE TABLE IF NOT EXISTS unsent (list TEXT, run TEXT, time_us INTEGER, body BLOB);";

pub struct Store {
    connection: Mutex<Connection>,
    path: PathBuf,
    sealing: Key,
    naming: Key,
    chunk_naming: Key,
    pub(crate) token: String,
    pub(crate) limits: Snapshots,
}

/// The id of the store that has this secret.
pub fn store_id(token: &str) -> Id {
    blake3::hash(token.as_bytes()).to_hex()[..NAME_CHARS].parse().expect("hex digits are an id")
}

impl Store {
    /// None where nothing has been kept on this machine for the ledger with this key.
    pub fn existing(
        data: &Path,
        ledger_key: &Key,
        limits: Snapshots,
    ) -> Result<Option<Self>, Error> {
        let exists = path_of(data, ledger_key).try_exists()?;
        exists.then(|| Self::open(data, ledger_key, limits)).transpose()
    }

    pub(crate) fn open(data: &Path, ledger_key: &Key, limits: Snapshots) -> Result<Self, Error> {
        DirBuilder::new().recursive(true).mode(0o700).create(data.join(FOLDER))?;
        let path = path_of(data, ledger_key);
        let connection = connect(&path)?;
        let mode: String = connection.pragma_query_value(None, "journal_mode", |row| row.get(0))?;
        match connection.pragma_query_value(None, "user_version", |row| row.get(0))? {
            FORMAT if mode == "wal" => {}
            0 | FORMAT => prepare(&connection, &path)?,
            newer => {
                return Err(
                    std::io::Error::other(format!("it is of the newer format {newer}")).into()
                );
            }
        }
        let salt: String =
            connection
                .query_row("SELECT value FROM notes WHERE name = 'salt'", [], |row| row.get(0))?;
        let key = ledger_key.derive(["store", &salt]);
        Ok(Self {
            connection: Mutex::new(connection),
            path,
            sealing: key.derive(["sealing"]),
            naming: key.derive(["naming"]),
            chunk_naming: key.derive(["chunks"]),
            token: key.digest(["token"]).to_hex().to_string(),
            limits,
        })
    }

    pub fn id(&self) -> Id {
        store_id(&self.token)
    }

    pub(crate) fn data_dir(&self) -> &Path {
        self.path.ancestors().nth(2).expect("it lies in the data directory's folder")
    }

    /// What it holds, without the pages that are free.
    pub(crate) fn size_bytes(&self) -> Result<u64, Error> {
        let pragma = |name: &str| {
            self.connection().pragma_query_value(None, name, |row| row.get::<_, i64>(0))
        };
        Ok(((pragma("page_count")? - pragma("freelist_count")?) * pragma("page_size")?) as u64)
    }

    /// All of `work` is synced, or none of it. No other process writes meanwhile.
    pub(crate) fn write<T>(&self, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        self.execute("BEGIN IMMEDIATE", [])?;
        let done = work().and_then(|done| self.execute("COMMIT", []).map(|()| done));
        done.inspect_err(|_| drop(self.execute("ROLLBACK", [])))
    }

    /// As [`Self::write`], for what a loss of power may take back.
    pub(crate) fn write_unsynced(
        &self,
        work: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.connection().pragma_update(None, "synchronous", "NORMAL")?;
        let done = self.write(work);
        self.connection().pragma_update(None, "synchronous", "FULL")?;
        done
    }

    /// While it is held, no other undo writes files.
    pub(crate) fn lock_for_undo(&self) -> Result<File, Error> {
        let lock = File::create(self.path.with_extension("lock"))?;
        lock.try_lock().map_err(|_| Error::Busy)?;
        Ok(lock)
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock()
    }

    pub(crate) fn execute(&self, sql: &str, params: impl Params) -> Result<(), Error> {
        self.connection().prepare_cached(sql)?.execute(params)?;
        Ok(())
    }

    /// Each row as a tuple.
    pub(crate) fn select<T>(&self, sql: &str, params: impl Params) -> Result<Vec<T>, Error>
    where
        T: for<'a> TryFrom<&'a Row<'a>, Error = rusqlite::Error>,
    {
        let connection = self.connection();
        let mut statement = connection.prepare_cached(sql)?;
        Ok(statement.query_map(params, |row| T::try_from(row))?.collect::<Result<_, _>>()?)
    }

    pub(crate) fn note<T: FromSql + Default>(&self, name: &str) -> Result<T, Error> {
        let found =
            self.connection()
                .query_row("SELECT value FROM notes WHERE name = ?", [name], |row| row.get(0));
        Ok(found.optional()?.unwrap_or_default())
    }

    pub(crate) fn set_note(&self, name: &str, value: impl ToSql) -> Result<(), Error> {
        self.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, value))
    }

    /// The first of `count` numbers that no change has had. They keep up with the clock, so that a
    /// store which is put back from a backup gives none twice.
    pub(crate) fn take_numbers(&self, count: usize) -> Result<u64, Error> {
        let last = self.note::<i64>("last_number")?.max(deedlog_events::time::now_us());
        if count > 0 {
            self.set_note("last_number", last + count as i64)?;
        }
        Ok(last as u64 + 1)
    }

    /// The key of a row, which does not tell what the row is about.
    pub(crate) fn row_name(&self, parts: &[&[u8]]) -> i64 {
        let hash = self.name_of(&parts.join(&0)).0;
        i64::from_le_bytes(*hash.first_chunk().expect("a hash has 32 bytes"))
    }

    pub(crate) fn seal(&self, value: &impl Serialize) -> Vec<u8> {
        self.sealing.seal(encode(value))
    }

    pub(crate) fn unseal<T: DeserializeOwned>(&self, sealed: Vec<u8>) -> Result<T, Error> {
        decode(&self.sealing.open(sealed)?)
    }

    pub(crate) fn seal_list(&self, of: [&str; 3], list: &impl Serialize) -> Sealed {
        self.sealing.derive(of).seal_as_text(objects::compress(&encode(list)))
    }

    pub(crate) fn unseal_list<T: DeserializeOwned>(
        &self,
        of: [&str; 3],
        sealed: &Sealed,
    ) -> Result<T, Error> {
        decode(&objects::expand(&self.sealing.derive(of).open_text(sealed)?)?)
    }
}

fn path_of(data: &Path, ledger_key: &Key) -> PathBuf {
    data.join(FOLDER)
        .join(&ledger_key.digest(["name"]).to_hex()[..NAME_CHARS])
        .with_extension(EXTENSION)
}

fn connect(path: &Path) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(LOCK_WAIT)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.execute_batch(SETTINGS)?;
    Ok(connection)
}

/// For a store that is new, or is a copy.
fn prepare(connection: &Connection, path: &Path) -> Result<(), Error> {
    // SQLite does not wait for another process that is changing the journal's mode.
    let lock = File::open(path.parent().unwrap_or(path))?;
    lock.lock()?;
    let salt = hex::encode(Key::random().as_bytes());
    Ok(connection.execute_batch(&format!(
        "PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {TABLES}
        INSERT OR IGNORE INTO notes VALUES ('salt', '{salt}'); PRAGMA user_version = {FORMAT}; COMMIT;"
    ))?)
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    rmp_serde::to_vec(value).expect("it is plain data")
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    rmp_serde::from_slice(bytes).map_err(|_| Error::Damaged)
}
