//! The steps that changed memory.
//!
//! An undo takes a change back with a reversal, and a redo takes that back with another. So a change
//! stands undone while an odd number follow it.

use std::collections::HashMap;

use deedlog_activity::view::Row;
use deedlog_chain::Seq;
use deedlog_events::Id;
use deedlog_events::memory::{Command, MemoryEvent};
use deedlog_memory::Change;
use deedlog_proto::UndoStep;
use deedlog_store::{Detail, ReadError, Reader};

use crate::step;

/// The rows that take back each row, or try to.
pub(crate) type Attempts<'a> = HashMap<&'a str, Vec<&'a Row>>;

/// The row's steps, each with the event that is next to be taken back.
pub(crate) fn of_row(
    ledger: &Reader,
    row: &Row,
    attempts: &Attempts<'_>,
    is_redo: bool,
) -> Result<Vec<(UndoStep, Change)>, ReadError> {
    let mut steps = Vec::new();
    for (id, seq, event) in memory_events(ledger, row.seq)? {
        let reversal_of = |id: &str| attempts.get(id)?.first().copied();
        let reversals: Vec<&Row> =
            std::iter::successors(reversal_of(id.as_str()), |last| reversal_of(&last.id)).collect();
        if is_redo && reversals.is_empty() {
            continue;
        }
        let stands_undone = reversals.len() % 2 == 1;
        let step = UndoStep {
            id: id.to_string(),
            seq: seq.0,
            redoable: stands_undone,
            memory_id: event.memory.clone().map(String::from),
            undone_by: reversals
                .last()
                .filter(|_| stands_undone)
                .map(|last| last.id.clone())
                .into_iter()
                .collect(),
            ..step::of_row(row)
        };
        let last = reversals.last().map(|last| memory_events(ledger, last.seq)).transpose()?;
        let (id, seq, event) = last.and_then(|mut events| events.pop()).unwrap_or((id, seq, event));
        steps.push((step, Change { id, seq, event, is_undone: stands_undone != is_redo }));
    }
    Ok(steps)
}

/// The events of a memory row that changed something. An ingest's candidates follow it in its batch.
pub(crate) fn memory_events(
    ledger: &Reader,
    first: Seq,
) -> Result<Vec<(Id, Seq, MemoryEvent)>, ReadError> {
    let mut events = Vec::new();
    let mut seq = first;
    let mut last = first;
    while seq <= last {
        let record = ledger.get(seq, Detail::Facts)?.record;
        let event = MemoryEvent::of(&record).filter(|event| !event.changes.is_empty());
        if let Some((event, id)) = event.zip(record.id.parse().ok()) {
            if seq == first && event.command == Command::IngestAgentOutput {
                last = Seq(first.0 + event.handed.len() as u64);
            }
            events.push((id, seq, event));
        }
        seq = seq.next();
    }
    Ok(events)
}
