//! Holds, which stop erasure and retention, and what they and an erasure can name.

use crate::run::RunName;
use std::fmt;

use deedlog_chain::Seq;
use serde::{Deserialize, Serialize};

use crate::{Facts, Id};

/// Every hold and release. A hold is known by its entry's seq.
pub const STREAM: &str = "ledger/holds";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    All,
    Memory(Id),
    Call(Id),
    Run(RunName),
    Seq(Seq),
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("everything"),
            Self::Memory(id) => write!(f, "memory {id}"),
            Self::Call(id) => write!(f, "call {id}"),
            Self::Run(id) => write!(f, "run {id}"),
            Self::Seq(seq) => write!(f, "entry {seq}"),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HoldAdded {
    pub target: Target,
}

impl Facts for HoldAdded {
    const KIND: &'static str = "ledger.hold_added";
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct HoldReleased {
    pub hold: Seq,
}

impl Facts for HoldReleased {
    const KIND: &'static str = "ledger.hold_released";
}

/// The content of a hold, a release or an erasure.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ReasonContent {
    pub reason: String,
}
