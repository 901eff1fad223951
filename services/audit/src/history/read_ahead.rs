//! Reads and decodes entries on one core while another checks them.

use std::sync::mpsc::sync_channel;
use std::thread;

use deedlog_chain::{Failure, Part};

/// A batch ends at the entry that takes it past this many bytes.
const BATCH_BYTES: usize = 256 * 1024;
const BATCHES_AHEAD: usize = 2;

/// Hands each part to `take`, in order, until the reading or `take` fails.
pub(super) fn for_each<E: From<Failure>>(
    parts: impl Iterator<Item = Result<Part, Failure>> + Send,
    mut take: impl FnMut(&Part) -> Result<(), E>,
) -> Result<(), E> {
    let (sender, batches) = sync_channel(BATCHES_AHEAD);
    thread::scope(|scope| {
        let reading = thread::Builder::new().spawn_scoped(scope, move || {
            let mut batch = Vec::new();
            let mut bytes = 0;
            let mut outcome = Ok(());
            for part in parts.map_while(|part| part.map_err(|e| outcome = Err(e)).ok()) {
                bytes += match &part {
                    Part::Entry(entry) => {
                        entry.record.bytes.len() + entry.content.bytes().map_or(0, |b| b.len())
                    }
                    Part::Gap(gap) => size_of_val(&gap.subtrees[..]),
                };
                batch.push(part);
                if bytes >= BATCH_BYTES {
                    let next = Vec::with_capacity(batch.len());
                    if sender.send(std::mem::replace(&mut batch, next)).is_err() {
                        break;
                    }
                    bytes = 0;
                }
            }
            let _ = sender.send(batch);
            outcome
        });
        let reading = reading.map_err(Failure::unread)?;
        batches.into_iter().try_for_each(|batch| batch.iter().try_for_each(&mut take))?;
        Ok(reading.join().expect("reading does not panic")?)
    })
}
