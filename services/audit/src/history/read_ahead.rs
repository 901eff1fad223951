//! Reads and decodes entries on one core while another checks them.

use std::sync::mpsc::sync_channel;
use std::thread;

use deedlog_chain::{Entry, Failure};

/// A batch ends at the entry that takes it past this many bytes.
const BATCH_BYTES: usize = 256 * 1024;
const BATCHES_AHEAD: usize = 2;

/// Hands each entry to `take`, in order, until the reading or `take` fails.
pub(super) fn for_each<E: From<Failure>>(
    entries: impl Iterator<Item = Result<Entry, Failure>> + Send,
    mut take: impl FnMut(&Entry) -> Result<(), E>,
) -> Result<(), E> {
    let (sender, batches) = sync_channel(BATCHES_AHEAD);
    thread::scope(|scope| {
        let reading = thread::Builder::new().spawn_scoped(scope, move || {
            let mut batch = Vec::new();
            let mut bytes = 0;
            let mut outcome = Ok(());
            for entry in entries.map_while(|entry| entry.map_err(|e| outcome = Err(e)).ok()) {
                bytes += entry.record.bytes.len() + entry.content.bytes().map_or(0, |b| b.len());
                batch.push(entry);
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
