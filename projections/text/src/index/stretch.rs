//! Cuts the ledger's text into stretches, each with a filter.

use deedlog_chain::{Entry, Seq, SeqSet};
use deedlog_store::{Detail, ReadError, Reader};

use crate::escapes::readings;
use crate::filter::{BITS, Filter, PROBED_BYTES, SEALED_BIT};
use crate::folding::fold;
use crate::places::Places;

// A filter must cost less than half of what its stretch takes in the ledger. So a stretch has a
// least size, and beyond that it ends once its filter is full, which is sooner where entries are small.
const LEAST_BYTES: usize = 24 * 1024;
const BYTES_AN_ENTRY: usize = 120;
const FULL_BITS: usize = BITS * 45 / 100;
const BITS_AN_ENTRY: usize = 160;
/// A long entry is added, and may be cut, in pieces of this size.
const PIECE_BYTES: usize = 8 * 1024;

/// A place in the folded text of an entry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Position {
    pub(super) seq: Seq,
    pub(super) offset: usize,
}

impl Position {
    pub(super) const FIRST: Self = Self { seq: Seq(1), offset: 0 };

    /// The last entry of a stretch that ends here.
    pub(super) fn last_seq(self) -> Seq {
        if self.offset == 0 { self.seq.previous() } else { self.seq }
    }
}

/// It begins where the one before ends.
#[derive(Clone)]
pub(super) struct Stretch {
    pub(super) end: Position,
    pub(super) filter: Filter,
}

/// The stretch that is not full yet.
pub(super) struct Cutter {
    pub(super) open: Stretch,
    entries: usize,
    bytes: usize,
}

impl Cutter {
    pub(super) fn starting_at(start: Position) -> Self {
        Self { open: Stretch { end: start, filter: Filter::default() }, entries: 0, bytes: 0 }
    }

    /// Takes the next entry, and gives the stretches that this fills.
    pub(super) fn push(&mut self, entry: &Entry, erased: &SeqSet) -> Vec<Stretch> {
        let seq = entry.record.seq;
        let text = EntryText::of(entry, erased);
        let mut full = Vec::new();
        self.entries += 1;
        while self.open.end.seq == seq {
            let start = self.open.end.offset;
            let end = start + PIECE_BYTES;
            self.bytes += text.add_to(&mut self.open.filter, start, end);
            let is_last = end >= text.folded.len();
            self.open.end = if is_last {
                Position { seq: seq.next(), offset: 0 }
            } else {
                Position { seq, offset: end }
            };
            if self.is_full() {
                full.push(std::mem::replace(self, Self::starting_at(self.open.end)).open);
            }
        }
        full
    }

    fn is_full(&self) -> bool {
        self.bytes + self.entries * BYTES_AN_ENTRY >= LEAST_BYTES
            && self.open.filter.count_set() + self.entries * BITS_AN_ENTRY >= FULL_BITS
    }
}

/// The filter of a stretch without what is `erased`.
pub(super) fn filter_between(
    ledger: &Reader,
    start: Position,
    end: Position,
    erased: &SeqSet,
) -> Result<Filter, ReadError> {
    let mut filter = Filter::default();
    for stored in ledger.range(start.seq, end.last_seq(), Detail::Unchecked) {
        let stored = stored?;
        let seq = stored.record.seq;
        let text = EntryText::of(&stored, erased);
        let from = if seq == start.seq { start.offset } else { 0 };
        let until = if seq == end.seq { end.offset } else { text.folded.len() };
        text.add_to(&mut filter, from, until);
    }
    Ok(filter)
}

#[derive(Default)]
struct EntryText {
    /// Every reading of every place, each on a line.
    folded: String,
    has_sealed: bool,
}

impl EntryText {
    fn of(entry: &Entry, erased: &SeqSet) -> Self {
        let Some(content) = entry.content.bytes().filter(|_| !erased.contains(entry.record.seq))
        else {
            return Self::default();
        };
        let Places { texts, has_sealed } = Places::of(&entry.record.kind, content);
        let mut folded = String::with_capacity(content.len());
        for reading in texts.into_iter().flat_map(|(_, text)| readings(text)) {
            folded += &fold(&reading);
            folded.push('\n');
        }
        Self { folded, has_sealed }
    }

    /// Adds all that begins between the two offsets, and gives its length.
    fn add_to(&self, filter: &mut Filter, start: usize, end: usize) -> usize {
        let text = self.folded.as_bytes();
        let part = text.get(start..text.len().min(end + PROBED_BYTES)).unwrap_or_default();
        filter.add(part);
        if self.has_sealed {
            filter.set(SEALED_BIT);
        }
        part.len()
    }
}
