//! A slice: every entry of a period, with hashes in place of most others.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{Entry, Hash};

/// What a slice says that it holds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Slice {
    /// The period's first moment, in microseconds since 1970 UTC.
    pub start_time: Option<i64>,
    /// The first moment after it.
    pub end_time: Option<i64>,
    /// What a call must match to have its content. Empty where all of the period has it.
    pub filter: BTreeMap<String, String>,
}

impl Slice {
    /// Its filter, in words.
    pub fn describe_filter(&self) -> String {
        let terms: Vec<String> =
            self.filter.iter().map(|(name, value)| format!("{name}={value:?}")).collect();
        terms.join(", ")
    }

    /// The part of its period that `other` has too, with the filters of both.
    pub fn narrowed_by(mut self, other: Self) -> Self {
        self.start_time = self.start_time.max(other.start_time);
        self.end_time = self.end_time.into_iter().chain(other.end_time).min();
        self.filter.extend(other.filter);
        self
    }

    /// The times of the entries that it must have.
    pub fn period_us(&self) -> Range<i64> {
        self.start_time.unwrap_or(i64::MIN)..self.end_time.unwrap_or(i64::MAX)
    }
}

/// Entries that a slice leaves out.
#[derive(Debug, Clone, PartialEq)]
pub struct Gap {
    /// The complete subtrees that they make, from left to right, each with its level.
    pub subtrees: Vec<(u8, Hash)>,
    /// The hash of the last of them.
    pub hash: Hash,
}

/// What comes next in a history.
#[derive(Debug, Clone, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "nearly every part is an entry")]
pub enum Part {
    /// The next entry.
    Entry(Entry),
    /// Only in a slice.
    Gap(Gap),
}
