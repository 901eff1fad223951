//! Folds every view afresh, for an auditor, and compares each with the one that a node serves.

use std::path::Path;

use deedlog_chain::Seq;
use deedlog_events::Decoded;

use crate::table::Table;
use crate::view::{CURSOR_KEY, Cursor, Fold};
use crate::{Rows, View, ViewError};

const PAGE_ENTRIES: usize = 4096;
/// A running node may replace a file while it is being opened.
const ATTEMPTS: usize = 3;

#[derive(Debug, Clone, PartialEq)]
pub enum Comparison {
    /// There is no served view of this version on disk.
    NotServed,
    /// The served view, which stands at this entry, equals the fresh one.
    Same(Seq),
    Differs(String),
}

/// What the served views held, each at its own cursor. Read it before the ledger, so that none is ahead of that.
pub struct Served(Vec<(&'static Fold, Option<Digested>)>);

/// A view's cursor, and the hash of its rows.
type Digested = Result<(Seq, blake3::Hash), ViewError>;

impl Served {
    /// Changes no file under `dir`.
    pub fn read(dir: &Path, folds: &[&'static Fold]) -> Self {
        Self(folds.iter().map(|fold| (*fold, read_view(dir, fold))).collect())
    }

    /// For a history that comes without views, as a bundle does.
    pub fn none(folds: &[&'static Fold]) -> Self {
        Self(folds.iter().map(|fold| (*fold, None)).collect())
    }
}

fn read_view(dir: &Path, fold: &Fold) -> Option<Digested> {
    let path = dir.join(fold.name);
    if !path.join("CURRENT").exists() {
        return None;
    }
    let read = || {
        let table = Table::open_read_only(&path)?;
        let rows = table.rows();
        let cursor =
            rows.get::<Cursor>(CURSOR_KEY)?.filter(|cursor| cursor.version == fold.version);
        cursor.map(|cursor| Ok((cursor.seq, digest(&rows)?))).transpose()
    };
    (1..ATTEMPTS).find_map(|_| read().ok()).map_or_else(read, Ok).transpose()
}

struct Fresh {
    view: View,
    /// What is still to be compared.
    served: Option<(Seq, blake3::Hash)>,
    comparison: Comparison,
}

pub struct Refold {
    views: Vec<Fresh>,
    page: Vec<Decoded>,
}

impl Refold {
    /// `scratch` is an empty folder for the fresh views.
    pub fn new(scratch: &Path, served: Served) -> Result<Self, ViewError> {
        let fresh = |(fold, served): (&'static Fold, Option<Digested>)| {
            let comparison = match &served {
                None => Comparison::NotServed,
                Some(Ok((seq, _))) => Comparison::Differs(format!(
                    "it stands at entry {seq}, which this history lacks"
                )),
                Some(Err(error)) if error.is_shortage() => return Err(error.clone()),
                Some(Err(error)) => Comparison::Differs(error.to_string()),
            };
            Ok(Fresh {
                view: View::empty(scratch, fold)?,
                served: served.and_then(Result::ok),
                comparison,
            })
        };
        Ok(Self {
            views: served.0.into_iter().map(fresh).collect::<Result<_, ViewError>>()?,
            page: Vec::new(),
        })
    }

    pub fn push(&mut self, entry: Decoded) -> Result<(), ViewError> {
        let is_cursor =
            |fresh: &Fresh| fresh.served.is_some_and(|(seq, _)| seq == entry.record.seq);
        let at_a_cursor = self.views.iter().any(is_cursor);
        self.page.push(entry);
        if at_a_cursor || self.page.len() == PAGE_ENTRIES { self.fold_page() } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<Vec<(&'static str, Comparison)>, ViewError> {
        self.fold_page()?;
        self.views.sort_by_key(|fresh| fresh.view.name());
        Ok(self.views.into_iter().map(|fresh| (fresh.view.name(), fresh.comparison)).collect())
    }

    fn fold_page(&mut self) -> Result<(), ViewError> {
        for fresh in &mut self.views {
            fresh.view.apply(&self.page)?;
            if let Some((seq, served)) = fresh.served.take_if(|(seq, _)| *seq == fresh.view.seq()) {
                let differs = || {
                    Comparison::Differs(format!(
                        "its rows are not those that the first {seq} entries give"
                    ))
                };
                fresh.comparison = if fresh.view.read(digest)? == served {
                    Comparison::Same(seq)
                } else {
                    differs()
                };
            }
        }
        self.page.clear();
        Ok(())
    }
}

fn digest(rows: &Rows<'_>) -> Result<blake3::Hash, ViewError> {
    let mut hasher = blake3::Hasher::new();
    rows.scan(b"", b"\xff", |key, value| {
        for part in [key, value] {
            hasher.update(&part.len().to_le_bytes()).update(part);
        }
        Ok(true)
    })?;
    Ok(hasher.finalize())
}
