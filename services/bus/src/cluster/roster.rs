//! What a member knows of the others from their heartbeats, and whether that lets it claim the lead.
//!
//! The leader's heartbeats renew its lease. Time is counted in the member's own heartbeats as they
//! come back from the broker, so one that was paused or cut off takes nobody for dead. The lease
//! only says when to try: the stream decides who leads.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use deedlog_chain::Seq;
use deedlog_events::Id;
use serde::{Deserialize, Serialize};

pub(super) const BEAT_EVERY: Duration = Duration::from_millis(250);
const LEASE_BEATS: u64 = 16;
pub(super) const LEASE: Duration = BEAT_EVERY.saturating_mul(LEASE_BEATS as u32);
/// Enough to have heard every member that is there.
const LISTEN_BEATS: u64 = 3;
/// How much later each member tries than the one before it, so that they seldom collide.
const TURN_BEATS: u64 = 2;
const MAX_MEMBERS: usize = 64;
const FORGET_AFTER: Duration = Duration::from_secs(10 * 60);

/// A heartbeat, as JSON.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Beat {
    /// The ledger's first origin.
    pub(super) ledger: String,
    pub(super) member: Id,
    /// Tells a process's own heartbeats from those of a copy of its directory.
    pub(super) process: u32,
    pub(super) url: Option<String>,
    pub(super) role: Role,
    pub(super) can_lead: bool,
    pub(super) epoch: u64,
    pub(super) size: Seq,
    /// That of entry `size`, in hex.
    pub(super) hash: Option<String>,
    /// The last entry that it may have acknowledged.
    pub(super) reach: Seq,
    /// A leader's latest.
    pub(super) checkpoint: Option<String>,
    /// The members that can lead, as far as it knows.
    pub(super) signers: BTreeSet<Id>,
    /// The last erasure that has reached the content stream.
    pub(super) swept: Seq,
    pub(super) problem: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Role {
    Leader,
    Follower,
    /// A leader's last word, which ends its lease.
    Resigned,
    /// It stopped at a fork, so what it holds does not count.
    Forked,
}

/// What a member keeps across restarts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Memory {
    pub(super) member: Id,
    /// Whether it joined as a follower, and did not begin the ledger.
    pub(super) joined: bool,
    /// The highest that it has heard a leader in.
    pub(super) epoch: u64,
    pub(super) signers: BTreeSet<Id>,
    pub(super) swept: Seq,
}

pub(super) fn new_name() -> Id {
    format!("{:08x}", rand::random::<u32>()).try_into().expect("hex digits are a valid id")
}

#[derive(Clone)]
pub(super) struct Peer {
    pub(super) beat: Beat,
    pub(super) heard_at: Instant,
    heard_at_echo: u64,
}

#[derive(Clone)]
pub(super) struct Roster {
    pub(super) memory: Memory,
    pub(super) peers: BTreeMap<Id, Peer>,
    echoes: u64,
    lease_until_echo: u64,
    /// For an operator's promotion, which must work with no broker.
    lease_until: Instant,
}

impl Roster {
    pub(super) fn new(memory: Memory) -> Self {
        let lease_until = Instant::now() + LEASE;
        Self {
            memory,
            peers: BTreeMap::new(),
            echoes: 0,
            lease_until_echo: LEASE_BEATS,
            lease_until,
        }
    }

    /// Takes in a heartbeat. `own` is the last that this member sent.
    pub(super) fn hear(&mut self, beat: Beat, own: &Beat) {
        let leading = own.role == Role::Leader;
        if beat.ledger != own.ledger {
            return;
        } else if beat.process == own.process {
            self.echoes += 1;
            let signers = &self.memory.signers;
            self.peers.retain(|name, peer| {
                signers.contains(name) || peer.heard_at.elapsed() < FORGET_AFTER
            });
            return;
        } else if beat.member == self.memory.member {
            if leading {
                return;
            }
            (self.memory.member, self.memory.joined) = (new_name(), true);
        }
        if self.peers.len() >= MAX_MEMBERS && !self.peers.contains_key(&beat.member) {
            return;
        }
        match beat.role {
            Role::Leader if beat.epoch >= own.epoch && !leading => {
                self.renew_lease();
                // The leader's list stands, so that a member which a promotion gave up on is forgotten.
                self.memory.signers.clone_from(&beat.signers);
            }
            Role::Resigned if beat.epoch >= own.epoch => {
                (self.lease_until_echo, self.lease_until) = (self.echoes, Instant::now());
            }
            _ if !leading && self.leader(own).is_none() => {
                self.memory.signers.extend(beat.signers.clone())
            }
            _ => {}
        }
        if beat.can_lead {
            self.memory.signers.insert(beat.member.clone());
        }
        self.memory.signers.remove(&self.memory.member);
        if beat.role == Role::Leader {
            self.memory.epoch = self.memory.epoch.max(beat.epoch);
            self.memory.swept = self.memory.swept.max(beat.swept.min(own.size));
        }
        let peer = Peer { beat, heard_at: Instant::now(), heard_at_echo: self.echoes };
        self.peers.insert(peer.beat.member.clone(), peer);
    }

    /// Gives whoever leads, or is about to, a lease's time more.
    pub(super) fn renew_lease(&mut self) {
        (self.lease_until_echo, self.lease_until) =
            (self.echoes + LEASE_BEATS, Instant::now() + LEASE);
    }

    pub(super) fn is_lease_over(&self) -> bool {
        Instant::now() >= self.lease_until
    }

    pub(super) fn has_listened(&self) -> bool {
        self.echoes >= LISTEN_BEATS
    }

    /// Whether it has heard a leader, or has had the time to.
    pub(super) fn knows_who_leads(&self) -> bool {
        self.leader_since(0).is_some() || self.has_listened() || self.is_lease_over()
    }

    /// The members that were heard within a lease.
    pub(super) fn present(&self) -> impl Iterator<Item = &Beat> {
        let is_present = |peer: &&Peer| {
            self.echoes < peer.heard_at_echo + LEASE_BEATS && peer.heard_at.elapsed() < 2 * LEASE
        };
        self.peers.values().filter(is_present).map(|peer| &peer.beat)
    }

    /// The one that leads in this member's epoch or a later one.
    pub(super) fn leader(&self, own: &Beat) -> Option<&Beat> {
        self.leader_since(own.epoch)
    }

    pub(super) fn leader_since(&self, epoch: u64) -> Option<&Beat> {
        let leaders =
            self.present().filter(|beat| beat.role == Role::Leader && beat.epoch >= epoch);
        leaders.max_by_key(|beat| beat.epoch)
    }

    /// Whether the lease has run out, and those before this member have had their turn.
    pub(super) fn is_turn_of(&self, own: &Beat) -> bool {
        let is_before =
            |beat: &&Beat| beat.role == Role::Follower && beat.can_lead && beat.member < own.member;
        self.echoes
            >= self.lease_until_echo + TURN_BEATS * self.present().filter(is_before).count() as u64
    }

    /// Whether any member, present or not, has said that it committed what this one lacks.
    pub(super) fn knows_of_more_than(&self, own: &Beat) -> bool {
        self.peers.values().any(|peer| peer.beat.is_ahead_of(own))
    }

    /// Where the stream cannot tell: whether no member can have acknowledged what this one lacks.
    /// `last_leader` is the one that its ledger names.
    pub(super) fn compare_heads(&self, own: &Beat, last_leader: Option<&Id>) -> Result<(), String> {
        let is_silent =
            |name: &&Id| **name != own.member && self.present().all(|beat| beat.member != **name);
        if let Some(name) = self.memory.signers.iter().chain(last_leader).find(is_silent) {
            return Err(format!("member {name} may hold more, and is silent"));
        } else if self.memory.joined && last_leader.is_none() && self.present().next().is_none() {
            return Err("no other member has been heard".into());
        }
        let holds_more = |beat: &&Beat| {
            beat.role != Role::Forked && (beat.epoch, beat.reach) > (own.epoch, own.reach)
        };
        match self.peers.values().map(|peer| &peer.beat).find(holds_more) {
            Some(beat) => Err(format!("member {} holds more", beat.member)),
            None => Ok(()),
        }
    }

    /// An operator has given up on the members that are silent.
    pub(super) fn forget_absent(&mut self) {
        let present: BTreeSet<Id> = self.present().map(|beat| beat.member.clone()).collect();
        self.memory.signers.retain(|name| present.contains(name));
        self.peers.retain(|name, _| present.contains(name));
    }
}

impl Beat {
    /// Whether it has committed entries that `other` lacks.
    pub(super) fn is_ahead_of(&self, other: &Self) -> bool {
        self.role != Role::Forked && self.epoch >= other.epoch && self.size > other.size
    }
}
