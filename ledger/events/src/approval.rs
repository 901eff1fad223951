//! A held call, and the `approval.*` kinds that follow it on its stream.
//!
//! The held decision, then an answer, then a second decision that acts on the answer. Each is
//! appended with the `expected_seq` of the one before, so an answer is given once and used once.
//! Until an approval is used, a denial may follow it.

use deedlog_chain::Seq;
use serde::{Deserialize, Serialize};

use crate::Facts;

words! {
    pub enum State { Pending, Approved, Denied }
}

words! {
    /// Who answered: someone with the right to review, or the caller's user, asked by its client.
    pub enum Via { Reviewer, Elicitation }
}

/// In a held decision: what an approval of it is bound to, beside its principal and tool.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Held {
    /// See [`digest`].
    pub digest: String,
    /// How long it waits for an answer, and then how long the answer waits to be used.
    pub wait_ms: u64,
    /// Whether the caller's user may answer.
    pub ask_user: bool,
}

/// In a second decision: the answer that it acts on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub seq: Seq,
    /// Of the repeated call, with the held call's salt.
    pub digest: String,
}

/// The digest of a held call. `fingerprint` is keyed, and covers its unmasked arguments. The salt is
/// content, so once that is erased nothing ties the digest to another call.
pub fn digest(salt: &str, fingerprint: &str) -> String {
    blake3::hash([salt, fingerprint].concat().as_bytes()).to_hex().to_string()
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ApprovalAnswered {
    pub approved: bool,
    /// The reviewer, or `user:<name>`.
    pub by: String,
    pub via: Via,
}

impl Facts for ApprovalAnswered {
    const KIND: &'static str = "approval.answered";
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct AnswerContent {
    pub reason: Option<String>,
}

/// Nobody answered in time, or the call was not repeated in time.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ApprovalExpired {
    /// Whether a coding agent was to ask its user, and went on without running the call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub never_ran: bool,
}

impl Facts for ApprovalExpired {
    const KIND: &'static str = "approval.expired";
}
