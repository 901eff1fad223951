//! Answers that go on: streams for callers, and the feeds on NATS.

use deedlog_chain::{Hash, Seq};
use deedlog_events::Decoded;
use futures::stream::BoxStream;

use crate::Error;

/// The answer of a streaming command. The rows that one entry changed are never split over two pages.
pub type Pages<T> = BoxStream<'static, Result<Vec<T>, Error>>;

/// The rows that one entry changed, as it left them.
pub struct Change<T> {
    pub seq: Seq,
    pub hash: Hash,
    pub rows: Vec<T>,
}

/// A page of the ledger, less the entries that changed nothing.
pub struct Changes<T> {
    /// The last entry that was read.
    pub through: Seq,
    pub changes: Vec<Change<T>>,
}

impl<T> Change<T> {
    /// None where the entry changed no row.
    pub fn of(entry: &Decoded, rows: Vec<T>) -> Option<Self> {
        (!rows.is_empty()).then_some(Self { seq: entry.record.seq, hash: entry.hash, rows })
    }
}
