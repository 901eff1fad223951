//! What a person is asked to allow: held calls, and tools that have changed.

mod approvals;
mod pins;

pub use approvals::{Matched, ShownApproval};
pub use pins::{Observation, Unpinned};

/// How many held calls, or differences, one answer shows.
const MOST_SHOWN: usize = 200;
