//! What a member says of itself in each heartbeat.

use std::collections::{BTreeMap, BTreeSet};

use deedlog_chain::Seq;
use deedlog_events::Id;
use serde::{Deserialize, Serialize};

/// A heartbeat, as JSON.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Heartbeat {
    /// The ledger's first origin.
    pub(crate) ledger: String,
    pub(crate) member: Id,
    /// Tells a process's own heartbeats from those of a copy of its directory.
    pub(crate) process: u32,
    /// A secret of the process, by which its requests are known as a member's.
    pub(crate) pass: u64,
    /// Its stamp: milliseconds since the process began. No two are the same.
    pub(crate) sent_ms: u64,
    /// The last stamp that it has heard of each process.
    pub(crate) heard: BTreeMap<u32, u64>,
    pub(crate) url: Option<String>,
    pub(crate) role: Role,
    pub(crate) replicated: bool,
    /// Whether it can get the entries after `size` only if the leader publishes them again.
    pub(crate) wants_refill: bool,
    pub(crate) can_lead: bool,
    pub(crate) epoch: u64,
    pub(crate) size: Seq,
    /// That of entry `size`, in hex.
    pub(crate) hash: Option<String>,
    /// The last entry that it may have acknowledged.
    pub(crate) reach: Seq,
    /// A leader's latest.
    pub(crate) checkpoint: Option<String>,
    /// The members that can lead, as far as it knows.
    pub(crate) signers: BTreeSet<Id>,
    /// These three are as in [`crate::saved::SavedMember`], with itself among the members.
    pub(crate) members: BTreeMap<Id, Seq>,
    pub(crate) swept: Seq,
    pub(crate) retired_brokers: BTreeSet<String>,
    pub(crate) problem: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    Leader,
    Follower,
    /// A leader's last word, which ends its lease.
    Resigned,
    /// It stopped at a fork, so what it holds does not count.
    Forked,
}

impl Heartbeat {
    /// Whether it has committed entries that `other` lacks.
    pub(crate) fn is_ahead_of(&self, other: &Self) -> bool {
        self.role != Role::Forked && self.epoch >= other.epoch && self.size > other.size
    }
}
