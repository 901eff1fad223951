//! Reads the entries that the index has named, on every core.

use deedlog_chain::{Entry, Seq, SeqSet};
use deedlog_store::{Detail, ReadError, Reader};
use rayon::prelude::*;

const ENTRIES_A_TASK: u64 = 256;
const TASKS_A_BATCH: usize = 16;

pub struct Batch<T> {
    /// How many entries were read.
    pub read: u64,
    pub found: Vec<T>,
}

/// What `look` finds in these entries. Nothing is read beyond the batch that is asked for.
pub fn read_newest_first<T: Send>(
    ledger: &Reader,
    seqs: &SeqSet,
    detail: Detail,
    look: impl Fn(Entry) -> Option<T> + Sync,
) -> impl Iterator<Item = Result<Batch<T>, ReadError>> {
    let mut tasks = seqs.ranges().iter().rev().flat_map(|&(first, last)| {
        let ends = (first.0..=last.0).rev().step_by(ENTRIES_A_TASK as usize);
        ends.map(move |end| (first.0.max((end + 1).saturating_sub(ENTRIES_A_TASK)), end))
    });
    std::iter::from_fn(move || {
        let batch: Vec<(u64, u64)> = tasks.by_ref().take(TASKS_A_BATCH).collect();
        let read = batch.iter().map(|(first, last)| last - first + 1).sum();
        let found =
            batch.par_iter().map(|&(first, last)| read_range(ledger, first, last, detail, &look));
        let found = found.collect::<Result<Vec<_>, _>>();
        (read > 0).then(|| Ok(Batch { read, found: found?.into_iter().flatten().collect() }))
    })
}

fn read_range<T>(
    ledger: &Reader,
    first: u64,
    last: u64,
    detail: Detail,
    look: impl Fn(Entry) -> Option<T>,
) -> Result<Vec<T>, ReadError> {
    let mut found = Vec::new();
    for stored in ledger.range(Seq(first), Seq(last), detail) {
        found.extend(look(stored?.entry));
    }
    found.reverse();
    Ok(found)
}
