//! What the built-in tools share.

use serde_json::Value;

/// What a built-in tool answers, and the entries that it drew on. Only those are recorded, never a copy.
pub(crate) struct Answer {
    pub(crate) value: Value,
    pub(crate) seqs: Vec<u64>,
}

impl From<Value> for Answer {
    fn from(value: Value) -> Self {
        Self { value, seqs: Vec::new() }
    }
}

/// An integer argument, which JSON Schema also lets a client write as `5.0`.
pub(super) fn count(value: &Value) -> Option<usize> {
    value.as_f64().map(|number| number as usize)
}
