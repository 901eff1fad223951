//! Checks a directory's entries in ranges, on every core. The verifier then joins them.

use std::num::NonZero;
use std::sync::mpsc::sync_channel;
use std::thread;

use deedlog_chain::{Entry, Failure, Passed, Seq, Span, Verifier};
use deedlog_store::{ReadError, Reader};

use super::Error;

/// Fewer would leave cores idle at the end.
const LEAST_RANGES_A_THREAD: u64 = 16;
const MAX_RANGE_ENTRIES: u64 = 16_384;
const MAX_THREADS: usize = 16;
const RANGES_AHEAD: usize = 2;

/// A span, and the entry after it if that is for the verifier.
type Piece = (Span, Option<Entry>);

pub(super) fn verify(
    ledger: &Reader,
    verifier: &mut Verifier,
    mut each: impl FnMut(Passed<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let size = ledger.head().0;
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MAX_THREADS);
    let length = (size / threads as u64 / LEAST_RANGES_A_THREAD).clamp(1, MAX_RANGE_ENTRIES);
    let firsts = (1..=size).step_by(length as usize);
    let stops = &verifier.stops();
    thread::scope(|scope| {
        let mut checked = Vec::new();
        for number in 0..threads {
            let (sender, receiver) = sync_channel(RANGES_AHEAD);
            let own = firsts.clone().skip(number).step_by(threads);
            let ranges =
                own.map(move |first| check(ledger, Seq(first), Seq(first + length - 1), stops));
            let work = move || ranges.map_while(|range| sender.send(range).ok()).count();
            thread::Builder::new().spawn_scoped(scope, work).map_err(Failure::unread)?;
            checked.push(receiver);
        }
        for (_, receiver) in firsts.zip(checked.iter().cycle()) {
            let (pieces, read) = receiver.recv().expect("checking does not panic");
            for (span, entry) in &pieces {
                verifier.join(span)?;
                each(Passed::Span(span))?;
                if let Some(entry) = entry {
                    verifier.push(entry)?;
                    each(Passed::Entry(entry))?;
                }
            }
            read.map_err(ReadError::into_failure)?;
        }
        Ok(())
    })
}

/// The pieces as far as they could be read, and whether that was to the end.
fn check(
    ledger: &Reader,
    first: Seq,
    last: Seq,
    stops: &[Seq],
) -> (Vec<Piece>, Result<(), ReadError>) {
    let mut pieces = Vec::new();
    let mut open = None;
    let read = ledger.visit(first, last, |entry| {
        let span = open.get_or_insert_with(|| Span::after(entry.seq.previous(), entry.previous));
        if stops.contains(&entry.seq) || !span.try_push(entry.record, entry.hash, entry.content) {
            let entry = entry.to_stored()?.entry;
            pieces.extend(open.take().map(|span| (span, Some(entry))));
        }
        Ok(())
    });
    pieces.extend(open.map(|span| (span, None)));
    (pieces, read)
}
