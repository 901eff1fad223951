//! One view: a fold, its table, and the cursor that is stored with its rows.

use std::fs;
use std::path::{Path, PathBuf};

use deedlog_chain::{Hash, Seq};
use deedlog_events::Decoded;
use deedlog_store::Reader;
use parking_lot::RwLock;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use crate::ViewError;
use crate::table::{Rows, Table};

pub(crate) const CURSOR_KEY: &[u8] = b"\0cursor";
/// About the most entries that a start after a crash must fold again.
const FLUSH_EVERY: u64 = 50_000;

/// How one view is derived from the ledger.
pub struct Fold {
    /// Also its folder's name, under `projections/`.
    pub name: &'static str,
    /// Raise it whenever the rows change their meaning or layout: the view is then rebuilt.
    pub version: u32,
    /// Whether it costs more than the others together. It then catches up on a thread of its own.
    pub is_costly: bool,
    /// Applies a page of entries. The rows that result must not depend on where pages end.
    pub apply: fn(&mut Rows<'_>, &[Decoded]) -> Result<(), ViewError>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub(crate) version: u32,
    pub(crate) seq: Seq,
    /// Ties the view to this ledger's history, and not merely to its length.
    hash: [u8; 32],
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Progress {
    pub(crate) seq: Seq,
    /// Why it cannot go further.
    pub(crate) stuck: Option<ViewError>,
}

pub struct View {
    pub(crate) fold: &'static Fold,
    path: PathBuf,
    /// None only after a reset that failed.
    table: RwLock<Option<Table>>,
    pub(crate) progress: watch::Sender<Progress>,
}

impl View {
    /// Opens the view under `dir`. One that is damaged, outdated or of another history starts afresh.
    pub(crate) fn open(
        dir: &Path,
        fold: &'static Fold,
        ledger: &Reader,
    ) -> Result<Self, ViewError> {
        fs::create_dir_all(dir).map_err(ViewError::damaged)?;
        let path = dir.join(fold.name);
        let table = match Table::open(&path) {
            Err(error) if error.is_shortage() => return Err(error),
            opened => RwLock::new(opened.ok()),
        };
        let view = Self { fold, path, table, progress: watch::Sender::default() };
        let fits = |cursor: &Cursor| {
            cursor.version == fold.version
                && ledger.hash(cursor.seq).is_ok_and(|hash| hash == Hash(cursor.hash))
        };
        match view.read(|rows| rows.get::<Cursor>(CURSOR_KEY)) {
            Ok(None) => {}
            Ok(Some(cursor)) if fits(&cursor) => {
                view.progress.send_modify(|progress| progress.seq = cursor.seq)
            }
            _ => view.reset()?,
        }
        Ok(view)
    }

    /// A view under `dir`, where there is none yet.
    pub(crate) fn empty(dir: &Path, fold: &'static Fold) -> Result<Self, ViewError> {
        let path = dir.join(fold.name);
        Ok(Self {
            fold,
            table: RwLock::new(Some(Table::open(&path)?)),
            path,
            progress: watch::Sender::default(),
        })
    }

    pub fn name(&self) -> &'static str {
        self.fold.name
    }

    /// The last entry folded.
    pub fn seq(&self) -> Seq {
        self.progress.borrow().seq
    }

    /// Writes the rows in memory to disk, so that the next start need not fold them again.
    pub fn flush(&self) -> Result<(), ViewError> {
        self.table.read().as_ref().map_or(Ok(()), Table::flush)
    }

    /// Reads the view as it stands, however far behind the ledger that is.
    pub fn read<T>(
        &self,
        query: impl FnOnce(&Rows<'_>) -> Result<T, ViewError>,
    ) -> Result<T, ViewError> {
        query(&self.table.read().as_ref().ok_or_else(closed)?.rows())
    }

    /// Folds the entries that follow the cursor, and stores the new cursor with the rows.
    pub(crate) fn apply(&self, entries: &[Decoded]) -> Result<(), ViewError> {
        let table = self.table.read();
        let before = self.seq();
        let Some(last) = entries.last().filter(|_| entries[0].record.seq == before.next()) else {
            return Ok(());
        };
        let table = table.as_ref().ok_or_else(closed)?;
        let mut rows = table.rows();
        (self.fold.apply)(&mut rows, entries)?;
        rows.put(
            CURSOR_KEY.to_vec(),
            &Cursor { version: self.fold.version, seq: last.record.seq, hash: last.hash.0 },
        );
        rows.commit()?;
        self.progress.send_replace(Progress { seq: last.record.seq, stuck: None });
        if last.record.seq.0 / FLUSH_EVERY > before.0 / FLUSH_EVERY {
            table.begin_flush()?;
        }
        Ok(())
    }

    /// Deletes the view's files, so that the runner folds it again from the first entry.
    pub fn reset(&self) -> Result<(), ViewError> {
        tracing::warn!(view = self.name(), "rebuilding a projection from the ledger");
        let mut table = self.table.write();
        *table = None;
        self.progress.send_replace(Progress::default());
        if self.path.exists() {
            fs::remove_dir_all(&self.path).map_err(ViewError::damaged)?;
        }
        *table = Some(Table::open(&self.path)?);
        Ok(())
    }
}

impl Rows<'_> {
    /// The last entry that these rows reflect.
    pub fn seq(&self) -> Result<Seq, ViewError> {
        Ok(self.get::<Cursor>(CURSOR_KEY)?.map(|cursor| cursor.seq).unwrap_or_default())
    }
}

fn closed() -> ViewError {
    ViewError::damaged("they could not be opened")
}
