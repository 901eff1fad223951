//! Positions in the ledger, and sets of them.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An entry's position, from 1. `Seq(0)` stands before the first entry.
#[derive(
    Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(transparent)]
pub struct Seq(pub u64);

impl Seq {
    /// The position after this one.
    pub fn next(self) -> Self {
        Self(self.0.saturating_add(1))
    }

    /// The position before this one.
    pub fn previous(self) -> Self {
        Self(self.0.saturating_sub(1))
    }
}

impl fmt::Display for Seq {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A set of positions, as ascending `[first, last]` ranges that do not overlap.
#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<(Seq, Seq)>")]
pub struct SeqSet(Vec<(Seq, Seq)>);

impl SeqSet {
    /// All that any of these `[first, last]` ranges holds. They may overlap, or be empty.
    pub fn union_of(ranges: impl IntoIterator<Item = (Seq, Seq)>) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|(first, last)| first <= last).collect();
        ranges.sort_unstable();
        ranges.dedup_by(|(first, last), (_, earlier_last)| {
            let joins = *first <= earlier_last.next();
            if joins {
                *earlier_last = (*last).max(*earlier_last);
            }
            joins
        });
        Self(ranges)
    }

    /// Without the positions after `end`.
    pub fn through(self, end: Seq) -> Self {
        Self::union_of(self.0.into_iter().map(|(first, last)| (first, last.min(end))))
    }

    /// How many positions it holds.
    pub fn count(&self) -> u64 {
        let lengths = self.0.iter().map(|(first, last)| (last.0 - first.0).saturating_add(1));
        lengths.fold(0, u64::saturating_add)
    }

    /// Whether it holds any position from `first` to `last`.
    pub fn overlaps(&self, first: Seq, last: Seq) -> bool {
        self.range_from(first).is_some_and(|(own_first, _)| own_first <= last)
    }

    /// The range that holds `seq`, or else the next one.
    pub fn range_from(&self, seq: Seq) -> Option<(Seq, Seq)> {
        self.0.get(self.0.partition_point(|(_, last)| *last < seq)).copied()
    }

    /// Adds a position above all that the set holds.
    pub fn push(&mut self, seq: Seq) {
        match self.0.last_mut() {
            Some((_, last)) if last.next() == seq => *last = seq,
            _ => self.0.push((seq, seq)),
        }
    }

    /// Whether the set holds `seq`.
    pub fn contains(&self, seq: Seq) -> bool {
        self.overlaps(seq, seq)
    }

    /// The `[first, last]` ranges.
    pub fn ranges(&self) -> &[(Seq, Seq)] {
        &self.0
    }

    /// Every position, ascending.
    pub fn iter(&self) -> impl Iterator<Item = Seq> + '_ {
        self.0.iter().flat_map(|(first, last)| (first.0..=last.0).map(Seq))
    }
}

impl FromIterator<Seq> for SeqSet {
    fn from_iter<I: IntoIterator<Item = Seq>>(seqs: I) -> Self {
        let mut seqs: Vec<Seq> = seqs.into_iter().collect();
        seqs.sort_unstable();
        seqs.dedup();
        let mut set = Self::default();
        seqs.into_iter().for_each(|seq| set.push(seq));
        set
    }
}

impl TryFrom<Vec<(Seq, Seq)>> for SeqSet {
    type Error = &'static str;

    fn try_from(ranges: Vec<(Seq, Seq)>) -> Result<Self, Self::Error> {
        let ordered = ranges.iter().all(|(first, last)| first <= last)
            && ranges.windows(2).all(|pair| pair[0].1 < pair[1].0);
        if ordered { Ok(Self(ranges)) } else { Err("ranges must ascend and not overlap") }
    }
}
