//! The headers of a message in the stream of commits. Any message says where the ledger stands.

use std::str::FromStr;

use async_nats::HeaderMap;
use deedlog_chain::{Hash, Seq};
use deedlog_store::Ledger;

const TIP: &str = "Deedlog-Tip";
const TIP_HASH: &str = "Deedlog-Tip-Hash";
const COPIED: &str = "Deedlog-Copied";
const REFILLING: &str = "Deedlog-Refilling";
const PART: &str = "Deedlog-Part";
const PARTS: &str = "Deedlog-Parts";

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Label {
    /// The last entry that is committed once this message is stored, and its hash.
    pub(crate) tip: Seq,
    pub(crate) hash: Hash,
    /// The entries up to here are on a second member that can lead. The stream holds the rest.
    pub(crate) copied: Seq,
    /// Whether it does not yet hold the rest, after a loss.
    pub(crate) refilling: bool,
    /// Its place among the messages of its group, from 0, and their number: none for no group.
    pub(crate) part: u64,
    pub(crate) parts: u64,
}

impl Label {
    /// None for a stray. NATS checks no permission for the subject of a reply, so any user can have
    /// one land in a stream.
    pub(crate) fn of(headers: &HeaderMap) -> Option<Self> {
        fn value<T: FromStr>(headers: &HeaderMap, name: &str) -> Option<T> {
            headers.get(name)?.as_str().parse().ok()
        }
        Some(Self {
            tip: Seq(value(headers, TIP)?),
            hash: value(headers, TIP_HASH)?,
            copied: Seq(value(headers, COPIED)?),
            refilling: value(headers, REFILLING)?,
            part: value(headers, PART)?,
            parts: value(headers, PARTS)?,
        })
    }

    pub(crate) fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.insert(TIP, self.tip.to_string());
        headers.insert(TIP_HASH, self.hash.to_string());
        headers.insert(COPIED, self.copied.to_string());
        headers.insert(REFILLING, self.refilling.to_string());
        headers.insert(PART, self.part.to_string());
        headers.insert(PARTS, self.parts.to_string());
        headers
    }

    /// Whether the ledger has synced this very tip.
    pub(crate) fn is_in(&self, ledger: &Ledger) -> bool {
        hash_at(ledger, self.tip).is_ok_and(|hash| hash == self.hash)
    }
}

/// The hash of a synced entry, or hash(0).
pub(crate) fn hash_at(ledger: &Ledger, seq: Seq) -> Result<Hash, deedlog_store::ReadError> {
    if seq == Seq(0) { Ok(ledger.genesis()) } else { ledger.synced_reader().hash(seq) }
}
