//! What the node records for those who will check it: the times that others vouch for, and certificates of erasure.

use deedlog_chain::SeqSet;
use serde::{Deserialize, Serialize};

use crate::Facts;

/// An outside word that a checkpoint existed at some time: an authority's token, or the cosignatures in the note.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Timestamped {
    /// The signed note.
    pub checkpoint: String,
    /// That the checkpoint's last entry is in its tree, as hashes in hex.
    pub proof: Vec<String>,
    /// Its host and port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authority: Option<String>,
    /// An RFC 3161 token of the note's bytes, in base64.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub token: Option<String>,
}

impl Timestamped {
    pub const STREAM: &str = "ledger/timestamps";
    /// It counts only within so many entries of its checkpoint, so a verifier need remember no more.
    pub const MAX_DISTANCE: u64 = 250_000;
}

impl Facts for Timestamped {
    const KIND: &'static str = "ledger.timestamped";
}

/// A certificate of erasure was issued.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Certified {
    /// The `ledger.erased` entries that it is about.
    pub erasures: SeqSet,
    /// How many entries lost their content by those.
    pub entries: u64,
}

impl Certified {
    pub const STREAM: &str = "ledger/certificates";
}

impl Facts for Certified {
    const KIND: &'static str = "ledger.certified";
}

#[derive(Debug, Serialize, Deserialize)]
pub struct CertifiedContent {
    /// All that a person reads in the certificate.
    pub statement: String,
}
