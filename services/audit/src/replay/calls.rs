//! Folds a history's entries into rows, and gives each once nothing can change it.

use std::collections::HashMap;
use std::ops::{Range, RangeInclusive};

use deedlog_activity::view::{Row, RowType, Status};
use deedlog_chain::{Content, Entry};
use deedlog_events::{CallEvent, Decoded, Event};

pub(super) struct Call {
    pub(super) row: Row,
    /// When its first and its last entry were appended.
    pub(super) span_us: RangeInclusive<i64>,
    /// Whether one of its entries within the period came without its content, and without an erasure.
    pub(super) lacks_content: bool,
}

pub(super) struct Calls {
    period_us: Range<i64>,
    open: HashMap<String, Call>,
}

impl Calls {
    pub(super) fn new(period_us: Range<i64>) -> Self {
        Self { period_us, open: HashMap::new() }
    }

    /// The call that this entry settles.
    pub(super) fn push(&mut self, decoded: &Decoded, entry: &Entry) -> Option<Call> {
        let record = &decoded.record;
        let id = Row::id_of(record)?;
        let mut call = match self.open.remove(id) {
            Some(call) => {
                let span_us = *call.span_us.start()..=record.time_us;
                Call {
                    row: Row::after(Some(&call.row), decoded).unwrap_or(call.row),
                    span_us,
                    ..call
                }
            }
            // Its call was settled by a refusal, which this only repeats.
            None if matches!(&decoded.event, Event::Call(CallEvent::Decided(it)) if it.answer.is_some()) =>
            {
                return None;
            }
            None => Call {
                row: Row::after(None, decoded)?,
                span_us: record.time_us..=record.time_us,
                lacks_content: false,
            },
        };
        call.lacks_content |= self.period_us.contains(&record.time_us)
            && record.commitment.is_some()
            && entry.content == Content::Absent;
        if call.row.row_type == RowType::Memory
            || call.row.status != Status::Held && !call.row.awaits_outcome()
        {
            return Some(call);
        }
        self.open.insert(id.to_owned(), call);
        None
    }

    /// Those that never ended, oldest first.
    pub(super) fn finish(self) -> Vec<Call> {
        let mut open: Vec<Call> = self.open.into_values().collect();
        open.sort_by_key(|call| call.row.seq);
        open
    }
}
