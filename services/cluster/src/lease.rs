//! How long a member may go on trusting its keys and its content, and a leader its lead.

use std::time::Instant;

use deedlog_chain::Seq;

use crate::Member;
use crate::beat::Role;
use crate::label::hash_at;
use crate::roster::LEASE;

impl Member {
    /// Until when it knows that it has missed no revocation and no erasure that is older than a
    /// lease. None for a leader whose place no other can take by itself.
    pub fn trusted_until(&self) -> Option<Instant> {
        let leads = self.ledger.leads();
        if leads && !self.ledger.is_replicating() {
            return None;
        }
        let head = self.ledger.reader().head();
        let roster = self.roster.lock();
        let as_of = match leads {
            true if roster.saved.signers.is_empty() => return None,
            true => roster.lead_confirmed_at(),
            false => roster.level_as_of(head).filter(|_| self.alarm.get().is_none()),
        };
        Some(as_of.map_or(roster.started, |at| at + LEASE))
    }

    /// Whether a request with this pass is from a member that is heard. Members copy from each
    /// other while none leads.
    pub fn knows_pass(&self, pass: u64) -> bool {
        self.roster.lock().present().any(|beat| beat.pass == pass)
    }

    pub(crate) fn has_outlived_lease(&self) -> bool {
        self.ledger.leads() && self.trusted_until().is_some_and(|until| until <= Instant::now())
    }

    /// The most of this ledger that another member that can lead has said it holds.
    pub(crate) fn second_copy(&self) -> Option<Seq> {
        let roster = self.roster.lock();
        let others = roster.peers.values().map(|peer| &peer.beat);
        let sound = others.filter(|beat| beat.can_lead && beat.role != Role::Forked);
        let heads: Vec<(Seq, String)> =
            sound.filter_map(|beat| Some((beat.size, beat.hash.clone()?))).collect();
        drop(roster);
        let is_ours = |(size, hash): &(Seq, String)| {
            hash_at(&self.ledger, *size).is_ok_and(|ours| ours.to_string() == *hash)
        };
        heads.into_iter().filter(is_ours).map(|(size, _)| size).max()
    }
}
