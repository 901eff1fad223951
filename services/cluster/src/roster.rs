//! What a member knows of the others from their heartbeats, and whether that lets it claim the lead.
//!
//! The leader's heartbeats renew its lease. Time is counted in the member's own heartbeats as they
//! come back from the broker, so one that was paused or cut off takes nobody for dead. The lease
//! only says when to try: the stream decides who leads.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use deedlog_chain::Seq;
use deedlog_events::Id;
use serde::{Deserialize, Serialize};

pub(crate) const BEAT_EVERY: Duration = Duration::from_millis(250);
const LEASE_BEATS: u64 = 16;
pub(crate) const LEASE: Duration = BEAT_EVERY.saturating_mul(LEASE_BEATS as u32);
/// Enough to have heard every member that is there.
const LISTEN_BEATS: u64 = 3;
/// How much later each member tries than the one before it, so that they seldom collide.
const TURN_BEATS: u64 = 2;
const MAX_MEMBERS: usize = 64;
const FORGET_AFTER: Duration = Duration::from_secs(10 * 60);

/// A heartbeat, as JSON.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Heartbeat {
    /// The ledger's first origin.
    pub(crate) ledger: String,
    pub(crate) member: Id,
    /// Tells a process's own heartbeats from those of a copy of its directory.
    pub(crate) process: u32,
    pub(crate) url: Option<String>,
    pub(crate) role: Role,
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
    /// The last erasure that has reached the content stream.
    pub(crate) swept: Seq,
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

/// What a member keeps across restarts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct SavedMember {
    pub(crate) member: Id,
    /// Whether it joined as a follower, and did not begin the ledger.
    pub(crate) joined: bool,
    /// The highest that it has heard a leader in.
    pub(crate) epoch: u64,
    pub(crate) signers: BTreeSet<Id>,
    pub(crate) swept: Seq,
}

pub(crate) fn new_name() -> Id {
    format!("{:08x}", rand::random::<u32>()).try_into().expect("hex digits are a valid id")
}

#[derive(Clone)]
pub(crate) struct Peer {
    pub(crate) beat: Heartbeat,
    pub(crate) heard_at: Instant,
    heard_at_echo: u64,
}

#[derive(Clone)]
pub(crate) struct Roster {
    pub(crate) saved: SavedMember,
    pub(crate) peers: BTreeMap<Id, Peer>,
    echoes: u64,
    lease_until_echo: u64,
    /// For an operator's promotion, which must work with no broker.
    lease_until: Instant,
}

impl Roster {
    pub(crate) fn new(saved: SavedMember) -> Self {
        let lease_until = Instant::now() + LEASE;
        Self {
            saved,
            peers: BTreeMap::new(),
            echoes: 0,
            lease_until_echo: LEASE_BEATS,
            lease_until,
        }
    }

    /// Takes in a heartbeat. `own` is the last that this member sent.
    pub(crate) fn hear(&mut self, beat: Heartbeat, own: &Heartbeat) {
        let leading = own.role == Role::Leader;
        if beat.ledger != own.ledger {
            return;
        } else if beat.process == own.process {
            self.echoes += 1;
            let signers = &self.saved.signers;
            self.peers.retain(|name, peer| {
                signers.contains(name) || peer.heard_at.elapsed() < FORGET_AFTER
            });
            return;
        } else if beat.member == self.saved.member {
            if leading {
                return;
            }
            self.saved.member = new_name();
            self.saved.joined = true;
        }
        if self.peers.len() >= MAX_MEMBERS && !self.peers.contains_key(&beat.member) {
            return;
        }
        match beat.role {
            Role::Leader if beat.epoch >= own.epoch && !leading => {
                self.renew_lease();
                // The leader's list stands, so that a member which a promotion gave up on is forgotten.
                self.saved.signers.clone_from(&beat.signers);
            }
            Role::Resigned if beat.epoch >= own.epoch => {
                self.lease_until_echo = self.echoes;
                self.lease_until = Instant::now();
            }
            _ if !leading && self.leader(own).is_none() => {
                self.saved.signers.extend(beat.signers.clone())
            }
            _ => {}
        }
        if beat.can_lead {
            self.saved.signers.insert(beat.member.clone());
        }
        self.saved.signers.remove(&self.saved.member);
        if beat.role == Role::Leader {
            self.saved.epoch = self.saved.epoch.max(beat.epoch);
            self.saved.swept = self.saved.swept.max(beat.swept.min(own.size));
        }
        let peer = Peer { beat, heard_at: Instant::now(), heard_at_echo: self.echoes };
        self.peers.insert(peer.beat.member.clone(), peer);
    }

    /// Gives whoever leads, or is about to, a lease's time more.
    pub(crate) fn renew_lease(&mut self) {
        self.lease_until_echo = self.echoes + LEASE_BEATS;
        self.lease_until = Instant::now() + LEASE;
    }

    pub(crate) fn is_lease_over(&self) -> bool {
        Instant::now() >= self.lease_until
    }

    pub(crate) fn has_listened(&self) -> bool {
        self.echoes >= LISTEN_BEATS
    }

    /// Whether it has heard a leader, or has had the time to.
    pub(crate) fn knows_who_leads(&self) -> bool {
        self.leader_since(0).is_some() || self.has_listened() || self.is_lease_over()
    }

    /// The members that were heard within a lease.
    pub(crate) fn present(&self) -> impl Iterator<Item = &Heartbeat> {
        let is_present = |peer: &&Peer| {
            self.echoes < peer.heard_at_echo + LEASE_BEATS && peer.heard_at.elapsed() < 2 * LEASE
        };
        self.peers.values().filter(is_present).map(|peer| &peer.beat)
    }

    /// The one that leads in this member's epoch or a later one.
    pub(crate) fn leader(&self, own: &Heartbeat) -> Option<&Heartbeat> {
        self.leader_since(own.epoch)
    }

    pub(crate) fn leader_since(&self, epoch: u64) -> Option<&Heartbeat> {
        let leaders =
            self.present().filter(|beat| beat.role == Role::Leader && beat.epoch >= epoch);
        leaders.max_by_key(|beat| beat.epoch)
    }

    /// Whether the lease has run out, and those before this member have had their turn.
    pub(crate) fn is_turn_of(&self, own: &Heartbeat) -> bool {
        let is_before = |beat: &&Heartbeat| {
            beat.role == Role::Follower && beat.can_lead && beat.member < own.member
        };
        self.echoes
            >= self.lease_until_echo + TURN_BEATS * self.present().filter(is_before).count() as u64
    }

    /// Whether any member, present or not, has said that it committed what this one lacks.
    pub(crate) fn knows_of_more_than(&self, own: &Heartbeat) -> bool {
        self.peers.values().any(|peer| peer.beat.is_ahead_of(own))
    }

    /// Where the stream cannot tell: whether no member can have acknowledged what this one lacks.
    /// `last_leader` is the one that its ledger names.
    pub(crate) fn compare_heads(
        &self,
        own: &Heartbeat,
        last_leader: Option<&Id>,
    ) -> Result<(), String> {
        let is_silent =
            |name: &&Id| **name != own.member && self.present().all(|beat| beat.member != **name);
        if let Some(name) = self.saved.signers.iter().chain(last_leader).find(is_silent) {
            return Err(format!("member {name} may hold more, and is silent"));
        } else if self.saved.joined && last_leader.is_none() && self.present().next().is_none() {
            return Err("no other member has been heard".into());
        }
        let holds_more = |beat: &&Heartbeat| {
            beat.role != Role::Forked && (beat.epoch, beat.reach) > (own.epoch, own.reach)
        };
        match self.peers.values().map(|peer| &peer.beat).find(holds_more) {
            Some(beat) => Err(format!("member {} holds more", beat.member)),
            None => Ok(()),
        }
    }

    /// An operator has given up on the members that are silent.
    pub(crate) fn forget_absent(&mut self) {
        let present: BTreeSet<Id> = self.present().map(|beat| beat.member.clone()).collect();
        self.saved.signers.retain(|name| present.contains(name));
        self.peers.retain(|name, _| present.contains(name));
    }
}

impl Heartbeat {
    /// Whether it has committed entries that `other` lacks.
    pub(crate) fn is_ahead_of(&self, other: &Self) -> bool {
        self.role != Role::Forked && self.epoch >= other.epoch && self.size > other.size
    }
}

pub(crate) fn read_saved(file: &Path) -> std::io::Result<Option<SavedMember>> {
    match fs::read(file) {
        Ok(json) => Ok(Some(serde_json::from_slice(&json)?)),
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn beat(member: &str, role: Role, size: u64) -> Heartbeat {
        Heartbeat {
            ledger: "main".into(),
            member: member.parse().unwrap(),
            process: member.as_bytes()[0].into(),
            url: None,
            role,
            can_lead: true,
            epoch: 1,
            size: Seq(size),
            hash: None,
            reach: Seq(size),
            checkpoint: None,
            signers: BTreeSet::new(),
            swept: Seq(0),
            problem: None,
        }
    }

    /// The follower `b`, with ten entries, which has heard `others`.
    fn having_heard(others: &[Heartbeat]) -> (Roster, Heartbeat) {
        let own = beat("b", Role::Follower, 10);
        let mut roster = Roster::new(SavedMember {
            member: own.member.clone(),
            joined: true,
            epoch: 1,
            signers: BTreeSet::new(),
            swept: Seq(0),
        });
        others.iter().for_each(|other| roster.hear(other.clone(), &own));
        (roster, own)
    }

    /// How many of its own heartbeats come back before it may claim the lead.
    fn beats_until_its_turn(others: &[Heartbeat]) -> u64 {
        let (mut roster, own) = having_heard(others);
        while !roster.is_turn_of(&own) {
            roster.hear(own.clone(), &own);
        }
        roster.echoes
    }

    #[test]
    fn a_follower_waits_out_the_lease_unless_the_leader_resigns() {
        assert_eq!(beats_until_its_turn(&[beat("z", Role::Leader, 10)]), LEASE_BEATS);
        assert_eq!(beats_until_its_turn(&[beat("z", Role::Resigned, 10)]), 0);
    }

    #[test]
    fn followers_try_in_the_order_of_their_names() {
        let resigned = beat("z", Role::Resigned, 10);
        assert_eq!(
            beats_until_its_turn(&[beat("a", Role::Follower, 10), resigned.clone()]),
            TURN_BEATS
        );
        assert_eq!(beats_until_its_turn(&[beat("c", Role::Follower, 10), resigned]), 0);
    }

    #[test]
    fn a_member_that_may_hold_more_stops_a_claim_unless_it_has_forked() {
        let may_claim = |others: &[Heartbeat], last_leader: Option<&str>| {
            let (roster, own) = having_heard(others);
            roster
                .compare_heads(&own, last_leader.map(|name| name.parse().unwrap()).as_ref())
                .is_ok()
        };
        assert!(may_claim(&[beat("a", Role::Follower, 10)], None));
        assert!(may_claim(&[beat("a", Role::Forked, 11)], None));
        assert!(!may_claim(&[beat("a", Role::Follower, 11)], None));
        assert!(!may_claim(&[beat("a", Role::Follower, 10)], Some("silent")));
    }
}
