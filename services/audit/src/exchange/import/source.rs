//! What the readers of an export share.

use serde_json::{Map, Value};

/// The most bytes in one row of an export.
pub const MAX_ROW_BYTES: usize = 16 * 1024 * 1024;

/// A row's values by name, from either format.
pub(super) type Fields = Map<String, Value>;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {problem}")]
pub struct BadLine {
    /// From 1, as an editor counts.
    pub line: u64,
    pub problem: String,
}
