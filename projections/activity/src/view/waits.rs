//! Which memory commands wait for which answer. An answer is no entry of their own stream.

use deedlog_chain::Seq;
use deedlog_engine::{Rows, ViewError};
use deedlog_events::{Decoded, Event, Id, memory};

use super::{Row, Status, query};

/// The rows whose wait entry `seq` ended. They change no more after that.
pub fn answered_by(rows: &Rows<'_>, seq: Seq) -> Result<Vec<Row>, ViewError> {
    let ids: Vec<String> = rows.all(&answered_prefix(seq))?;
    ids.iter().filter_map(|id| query::get(rows, id).transpose()).collect()
}

/// Notes a wait that `entry` begins. Gives the ids of the rows whose wait it ends, each with what
/// became of its memory.
pub(super) fn fold(
    rows: &mut Rows<'_>,
    entry: &Decoded,
) -> Result<Vec<(String, memory::Status)>, ViewError> {
    let Decoded { record, event: Event::Memory(event), .. } = entry else { return Ok(Vec::new()) };
    let mut ended = Vec::new();
    for state in event.changes.iter().filter(|state| !state.status.is_pending()) {
        let mut key = last_key(&state.id);
        while let Some(id) = rows.get::<String>(&key)? {
            rows.delete(key);
            rows.put([&answered_prefix(record.seq)[..], id.as_bytes()].concat(), &id);
            key = earlier_key(&id);
            ended.push((id, state.status));
        }
    }
    let is_held = || Row::after(None, entry).is_some_and(|row| row.status == Status::Held);
    if let Some(memory) = event.waiting.as_ref().filter(|_| is_held()) {
        // A commit that is repeated waits for the same answer.
        if let Some(earlier) = rows.get_bytes(&last_key(memory))? {
            rows.put_bytes(earlier_key(&record.id), earlier);
        }
        rows.put(last_key(memory), &record.id);
    }
    Ok(ended)
}

fn last_key(memory: &Id) -> Vec<u8> {
    [b"w", memory.as_str().as_bytes()].concat()
}

fn earlier_key(row: &str) -> Vec<u8> {
    [b"e", row.as_bytes()].concat()
}

fn answered_prefix(seq: Seq) -> Vec<u8> {
    [&b"a"[..], &seq.0.to_be_bytes(), b"\0"].concat()
}
