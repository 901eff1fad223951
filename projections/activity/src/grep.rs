//! The rows whose entries have a text.

use std::sync::{Arc, OnceLock};

use deedlog_chain::{Entry, Seq};
use deedlog_command::Error;
use deedlog_engine::{Rows, ViewError};
use deedlog_events::call;
use deedlog_store::{Detail, ReadError, Reader};
use deedlog_text::{Matching, Query, TextIndex, read_newest_first};
use roaring::RoaringBitmap;

use crate::view::{Row, RowType, Selection, number_of};

/// These say where a call was made, and are the same for all of a run's.
const SURROUNDINGS: &[&str] = &["inputs", "folder", "workspace", "details"];
/// Finding and reading one row's entries takes as long as reading so many in order.
const ROW_COST_ENTRIES: u64 = 30;

pub(crate) struct Grep {
    query: Query,
    ledger: Reader,
    index: Arc<TextIndex>,
    /// Whether the caller may read an entry of this kind, in a row that it sees.
    reads: fn(&str) -> bool,
    /// An export selects once for each page.
    found: OnceLock<RoaringBitmap>,
}

impl Grep {
    pub(crate) fn new(
        text: &str,
        ledger: &Reader,
        index: &Arc<TextIndex>,
        reads: fn(&str) -> bool,
    ) -> Result<Self, Error> {
        let query = parse_query(text)?;
        Ok(Self {
            query,
            ledger: ledger.clone(),
            index: Arc::clone(index),
            reads,
            found: OnceLock::new(),
        })
    }

    /// It reads what the index names, or the selected rows where those are fewer.
    pub(crate) fn narrow(
        &self,
        rows: &Rows<'_>,
        selection: &mut Selection<'_>,
    ) -> Result<(), ViewError> {
        if let Some(found) = self.found.get() {
            selection.keep_numbers(found);
            return Ok(());
        }
        let candidates = self.index.candidates(&self.query)?;
        if selection.total() * ROW_COST_ENTRIES < candidates.count() {
            selection.retain(|row| Ok(self.is_in_row(row)?))?;
        } else {
            let row_id = |entry: Entry| {
                Row::id_of(&entry.record).filter(|_| self.is_in(&entry)).map(str::to_owned)
            };
            let mut numbers = RoaringBitmap::new();
            for batch in read_newest_first(&self.ledger, &candidates, Detail::Content, row_id) {
                rows.check_wanted()?;
                for id in batch?.found {
                    numbers.extend(number_of(rows, &id)?);
                }
            }
            selection.keep_numbers(&numbers);
        }
        self.found.get_or_init(|| selection.numbers().clone());
        Ok(())
    }

    pub(crate) fn is_in_row(&self, row: &Row) -> Result<bool, ReadError> {
        let seqs: Vec<Seq> = match row.row_type {
            RowType::Memory => vec![row.seq],
            _ => self.ledger.stream(&call::stream(&row.id), row.seq, usize::MAX)?,
        };
        for seq in seqs {
            if self.is_in(&self.ledger.get(seq, Detail::Content)?) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_in(&self, entry: &Entry) -> bool {
        let kind = &entry.record.kind;
        let content = entry.content.bytes().filter(|_| (self.reads)(kind));
        content.is_some_and(|content| self.query.is_in_content(kind, content, SURROUNDINGS))
    }
}

pub(crate) fn parse_query(text: &str) -> Result<Query, Error> {
    Query::new(&[text], Matching::Substring).map_err(|error| Error::Invalid(error.to_string()))
}
