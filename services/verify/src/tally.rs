//! Counts the entries that have passed.

use deedlog_chain::Seq;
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

    pub fn pass(&mut self, seq: Seq) {
        self.passed += 1;
        if let Some(bar) = &self.bar
            && self.passed.is_multiple_of(ENTRIES_PER_STEP)
        {
            bar.set_position(seq.0);
        }
    }

    pub fn passed(&self) -> u64 {
        self.passed
    }
}
