//! What a check comes to.

use deedlog_chain::Failure;
use serde_json::{Value, json};

pub struct Verdict {
    pub ok: bool,
    /// A headline, and then what the reader should know about it.
    pub lines: Vec<String>,
    pub json: Value,
}

/// Why nothing was judged.
#[derive(Debug, thiserror::Error)]
pub enum Problem {
    #[error("{0}")]
    Usage(String),
    #[error("{0}")]
    Unreadable(String),
}

impl Verdict {
    pub fn wrong(failure: &Failure, passed: u64) -> Self {
        let json = json!({ "ok": false, "entries": passed, "erased": null, "first_bad_seq": failure.first_bad_seq, "error": failure.to_string() });
        Self { ok: false, lines: vec![format!("FAILED: {failure}")], json }
    }
}

impl Problem {
    /// The exit status.
    pub fn status(&self) -> u8 {
        match self {
            Self::Usage(_) => 2,
            Self::Unreadable(_) => 3,
        }
    }
}
