//! Counts the entries that have passed.

use deedlog_chain::{Passed, Seq};
use indicatif::ProgressBar;

use crate::terminal;

const ENTRIES_PER_STEP: u64 = 4096;

#[derive(Default)]
pub struct Tally {
    passed: u64,
    bar: Option<ProgressBar>,
}

impl Tally {
    /// Shows the count as a bar, until this is dropped.
    pub fn show(&mut self, size: Seq) {
        self.bar = Some(terminal::progress(size.0));
    }

    pub fn pass(&mut self, passed: Passed<'_>) {
        let steps = self.passed / ENTRIES_PER_STEP;
        self.passed += passed.count();
        if let Some(bar) = &self.bar
            && self.passed / ENTRIES_PER_STEP > steps
        {
            bar.set_position(passed.last().0);
        }
    }

    pub fn passed(&self) -> u64 {
        self.passed
    }
}
