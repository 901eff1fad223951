//! Who leads a ledger that has followers.

use deedlog_chain::kinds::SignerChanged;
use serde::{Deserialize, Serialize};

use crate::{Facts, Id};

/// Every change of leader.
pub const STREAM: &str = "ledger/leaders";

/// The first entry of a term. Whoever led before it can commit nothing after it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Leader {
    /// Higher than that of every term before.
    pub epoch: u64,
    pub member: Id,
    /// Whether the term's appends are acknowledged only once JetStream has them.
    pub replicated: bool,
    /// Whether an operator asked for it.
    pub promoted: bool,
}

impl Facts for Leader {
    const KIND: &'static str = "ledger.leader";
}

/// An admin gave up on a member or a broker, which may still hold content that was erased.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Retired {
    pub place: Place,
    pub name: String,
}

words! {
    pub enum Place { Member, Broker }
}

impl Retired {
    pub const STREAM: &str = "ledger/retired";
}

impl Facts for Retired {
    const KIND: &'static str = "ledger.retired";
}

/// Whether a member appends this kind in order to take the lead.
pub fn is_claim(kind: &str) -> bool {
    [Leader::KIND, SignerChanged::KIND].contains(&kind)
}
