//! The report that answers what auditors ask. It goes by facts, and has no content but the reasons of erasures and holds.

mod calls;
mod changes;
mod page;

use std::ops::{Range, RangeInclusive};

use deedlog_activity::view::{Filter, Row};
use deedlog_chain::{Entry, Failure, Slice};
use deedlog_events::Decoded;

pub use self::calls::CallAccount;
use self::changes::Changes;
pub use self::page::{Replayed, page, scoped_page};
use crate::history::filter_of;
use crate::replay::MAX_LISTED;

/// What happened in a period.
pub struct Account {
    period_us: Range<i64>,
    filter: Filter,
    /// The filter in words. Empty for all calls.
    described: String,
    calls: CallAccount,
    changes: Changes,
}

impl Account {
    /// The period goes by when entries were appended, and the filter chooses among its calls.
    pub fn new(about: &Slice) -> Result<Self, Failure> {
        Ok(Self {
            period_us: about.period_us(),
            filter: filter_of(about)?,
            described: about.describe_filter(),
            calls: CallAccount::default(),
            changes: Changes::default(),
        })
    }

    /// A call that was held before the period may run within it, so any overlap counts.
    pub(crate) fn add_call(&mut self, row: Row, span_us: RangeInclusive<i64>) {
        let overlaps =
            *span_us.start() < self.period_us.end && *span_us.end() >= self.period_us.start;
        let was_told_later = row.imported_as.is_some() && self.period_us.contains(&row.occurred_us);
        if (overlaps || was_told_later) && !row.is_hidden && self.filter.matches(&row) {
            self.calls.add(row);
        }
    }

    pub(crate) fn add_entry(&mut self, decoded: &Decoded, entry: &Entry) {
        self.changes.push(decoded, entry, &self.period_us);
    }
}

/// One answer.
struct Table<const COLUMNS: usize> {
    /// With those that are not listed.
    count: u64,
    rows: Vec<[String; COLUMNS]>,
}

impl<const COLUMNS: usize> Default for Table<COLUMNS> {
    fn default() -> Self {
        Self { count: 0, rows: Vec::new() }
    }
}

impl<const COLUMNS: usize> Table<COLUMNS> {
    fn push(&mut self, row: impl FnOnce() -> [String; COLUMNS]) {
        self.count += 1;
        if self.rows.len() < MAX_LISTED {
            self.rows.push(row());
        }
    }
}

impl<const COLUMNS: usize> FromIterator<[String; COLUMNS]> for Table<COLUMNS> {
    fn from_iter<I: IntoIterator<Item = [String; COLUMNS]>>(rows: I) -> Self {
        let mut table = Self::default();
        rows.into_iter().for_each(|row| table.push(|| row));
        table
    }
}
