//! What a member keeps across restarts, in a file beside its ledger.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use deedlog_chain::Seq;
use deedlog_events::Id;
use serde::{Deserialize, Serialize};

use crate::Member;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SavedMember {
    pub(crate) member: Id,
    /// Whether it joined as a follower, and did not begin the ledger.
    pub(crate) joined: bool,
    /// The highest that it has heard a leader in.
    pub(crate) epoch: u64,
    /// The other members that can lead.
    pub(crate) signers: BTreeSet<Id>,
    /// Every other member that is not retired, with the last erasure that it has carried out.
    #[serde(default)]
    pub(crate) members: BTreeMap<Id, Seq>,
    /// The last erasure that has reached the brokers.
    pub(crate) swept: Seq,
    #[serde(default)]
    pub(crate) retired_brokers: BTreeSet<String>,
}

impl SavedMember {
    pub(crate) fn new() -> Self {
        Self {
            member: new_name(),
            joined: false,
            epoch: 0,
            signers: BTreeSet::new(),
            members: BTreeMap::new(),
            swept: Seq(0),
            retired_brokers: BTreeSet::new(),
        }
    }

    /// A new member, where there is no file.
    pub(crate) fn read(file: &Path) -> io::Result<Self> {
        let mut saved: Self = match fs::read(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Self::new()),
            json => serde_json::from_slice(&json?)?,
        };
        for signer in &saved.signers {
            saved.members.entry(signer.clone()).or_default();
        }
        Ok(saved)
    }

    /// A promotion may give up the entries after `head`. Their seqs may then be other erasures'.
    pub(crate) fn forget_erasures_after(&mut self, head: Seq) {
        for erased in self.members.values_mut().chain([&mut self.swept]) {
            *erased = head.min(*erased);
        }
    }
}

pub(crate) fn new_name() -> Id {
    format!("{:08x}", rand::random::<u32>()).try_into().expect("hex digits are a valid id")
}

impl Member {
    /// Writes what the member must keep, if that has changed.
    pub(crate) fn save(&self) -> io::Result<()> {
        let mut written = self.written.lock();
        let saved = self.roster.lock().saved.clone();
        if written.as_ref() != Some(&saved) {
            deedlog_store::write_atomically(&self.joining.file, &serde_json::to_vec(&saved)?)?;
            *written = Some(saved);
        }
        Ok(())
    }
}
