//! What a member knows of the others from their heartbeats, and whether that lets it claim the lead.
//!
//! The leader's heartbeats renew its lease. Time is counted in the member's own heartbeats as they
//! come back from the broker, so one that was paused or cut off takes nobody for dead. The lease
//! only says when to try: the stream decides who leads.
//!
//! Each heartbeat also repeats the last stamp that its sender has heard from every other. So a member
//! knows by its own clock how old a heartbeat is at most, however long it was on its way.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use deedlog_chain::Seq;
use deedlog_events::Id;
use deedlog_events::leader::Place;

use crate::beat::{Heartbeat, Role};
use crate::saved::{SavedMember, new_name};

pub(crate) const BEAT_EVERY: Duration = Duration::from_millis(250);
const LEASE_BEATS: u64 = 16;
/// How long a leader that is not heard is still taken to lead.
pub const LEASE: Duration = BEAT_EVERY.saturating_mul(LEASE_BEATS as u32);
/// Enough to have heard every member that is there.
const LISTEN_BEATS: u64 = 3;
/// How much later each member tries than the one before it, so that they seldom collide.
const TURN_BEATS: u64 = 2;
/// A follower sends writers to a leader only if it has heard that one this lately.
const POINT_TO_LEADER_FOR: Duration = Duration::from_secs(1);
const MAX_MEMBERS: usize = 64;

#[derive(Clone)]
pub(crate) struct Peer {
    pub(crate) beat: Heartbeat,
    pub(crate) heard_at: Instant,
    heard_at_echo: u64,
    /// When this member sent the last heartbeat that the peer has heard.
    hears_as_of: Option<Instant>,
}

#[derive(Clone)]
pub(crate) struct Roster {
    pub(crate) saved: SavedMember,
    pub(crate) peers: BTreeMap<Id, Peer>,
    pub(crate) started: Instant,
    /// When this member sent the last message that the stream of commits took.
    pub(crate) confirmed_at: Option<Instant>,
    last_stamp: u64,
    /// Each process's last stamp, and when it came.
    stamps: BTreeMap<u32, (u64, Instant)>,
    /// Times, each with a size that the leader's ledger had no earlier.
    leader_sizes: VecDeque<(Instant, Seq)>,
    /// The last message that was read from the stream of commits.
    stream_sequence: u64,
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
            started: Instant::now(),
            confirmed_at: None,
            last_stamp: 0,
            stamps: BTreeMap::new(),
            leader_sizes: VecDeque::new(),
            stream_sequence: 0,
            echoes: 0,
            lease_until_echo: LEASE_BEATS,
            lease_until,
        }
    }

    pub(crate) fn next_stamp(&mut self) -> u64 {
        self.last_stamp = (self.started.elapsed().as_millis() as u64).max(self.last_stamp + 1);
        self.last_stamp
    }

    pub(crate) fn stamps_heard(&self) -> BTreeMap<u32, u64> {
        self.stamps.iter().map(|(process, (stamp, _))| (*process, *stamp)).collect()
    }

    /// Takes in a heartbeat, and says whether it is the first of its process. `own` is the last that
    /// this member sent.
    pub(crate) fn hear(&mut self, beat: Heartbeat, own: &Heartbeat) -> bool {
        let last = self.stamps.get(&beat.process).map(|(stamp, _)| *stamp);
        // Each comes by every server.
        if beat.ledger != own.ledger || last.is_some_and(|last| last >= beat.sent_ms) {
            return false;
        }
        self.stamps.retain(|_, (_, at)| at.elapsed() < 2 * LEASE);
        let is_known = self.saved.members.contains_key(&beat.member) || beat.member == own.member;
        if !is_known && self.saved.members.len() >= MAX_MEMBERS {
            return false;
        }
        self.stamps.insert(beat.process, (beat.sent_ms, Instant::now()));
        if beat.process == own.process {
            self.echoes += 1;
            return false;
        }
        let stamp = beat.heard.get(&own.process);
        let hears_as_of = stamp.map(|ms| self.started + Duration::from_millis(*ms));
        if beat.member == self.saved.member {
            // It runs on a copy of this directory, unless it is only an earlier process's last word.
            let gives_way = beat.role == Role::Leader || beat.process < own.process;
            if own.role == Role::Leader || hears_as_of.is_none() || !gives_way {
                return last.is_none();
            }
            self.saved.member = new_name();
            self.saved.joined = true;
        }
        self.heed_role(&beat, own, hears_as_of);
        self.learn_members(&beat, own);
        let peer = Peer { beat, heard_at: Instant::now(), heard_at_echo: self.echoes, hears_as_of };
        self.peers.insert(peer.beat.member.clone(), peer);
        last.is_none()
    }

    fn heed_role(&mut self, beat: &Heartbeat, own: &Heartbeat, hears_as_of: Option<Instant>) {
        match beat.role {
            Role::Leader if beat.epoch >= own.epoch && own.role != Role::Leader => {
                self.renew_lease();
                self.leader_sizes.retain(|(at, _)| at.elapsed() < 2 * LEASE);
                self.leader_sizes.extend(hears_as_of.map(|at| (at, beat.size)));
            }
            Role::Resigned if beat.epoch >= own.epoch => {
                self.lease_until_echo = self.echoes;
                self.lease_until = Instant::now();
            }
            _ => {}
        }
        if beat.role == Role::Leader {
            self.saved.epoch = self.saved.epoch.max(beat.epoch);
        }
    }

    fn learn_members(&mut self, beat: &Heartbeat, own: &Heartbeat) {
        let follows = own.role != Role::Leader;
        let is_leaderless = follows && self.leader(own).is_none();
        let saved = &mut self.saved;
        if follows && beat.role == Role::Leader && beat.epoch >= own.epoch {
            // The leader's lists stand, so that a member which it gave up on is forgotten.
            saved.signers.clone_from(&beat.signers);
            saved.members.clone_from(&beat.members);
            saved.retired_brokers.clone_from(&beat.retired_brokers);
            saved.swept = beat.swept;
            self.peers.retain(|name, _| beat.members.contains_key(name));
        } else if is_leaderless {
            saved.signers.extend(beat.signers.clone());
            for name in beat.members.keys() {
                saved.members.entry(name.clone()).or_default();
            }
        }
        if beat.can_lead {
            saved.signers.insert(beat.member.clone());
        }
        let erased = saved.members.entry(beat.member.clone()).or_default();
        // In another epoch or on a fork, the same seq may be another erasure's.
        if beat.epoch == own.epoch && beat.role != Role::Forked {
            *erased = beat.members.get(&beat.member).copied().unwrap_or_default();
        }
        saved.signers.remove(&saved.member);
        saved.members.remove(&saved.member);
    }

    /// A new message in the stream shows that a leader is there, unless that has since resigned.
    pub(crate) fn hear_stream(&mut self, sequence: u64) {
        let is_new = std::mem::replace(&mut self.stream_sequence, sequence) != sequence;
        if is_new && self.present().all(|beat| beat.role != Role::Resigned) {
            self.renew_lease();
        }
    }

    /// The latest time as of which a ledger that ends at `head` has all that the leader had.
    pub(crate) fn level_as_of(&self, head: Seq) -> Option<Instant> {
        self.leader_sizes.iter().filter(|(_, size)| *size <= head).map(|(at, _)| *at).max()
    }

    /// The latest time at which the stream, or a follower that could take its place, heeded this leader.
    pub(crate) fn lead_confirmed_at(&self) -> Option<Instant> {
        let rivals = self.peers.values().filter(|peer| peer.beat.can_lead);
        let following = rivals.filter(|peer| peer.beat.role == Role::Follower);
        following.filter_map(|peer| peer.hears_as_of).chain(self.confirmed_at).max()
    }

    /// Empty for a leader that announces none.
    pub(crate) fn leader_url(&self, own: &Heartbeat) -> Option<String> {
        let leader = self.leader(own)?;
        let is_fresh = self.peers[&leader.member].heard_at.elapsed() < POINT_TO_LEADER_FOR;
        is_fresh.then(|| leader.url.clone().unwrap_or_default())
    }

    /// Whether the last that was heard of the latest leader is that it has stopped.
    pub(crate) fn has_resigned(&self, own: &Heartbeat) -> bool {
        let epoch = own.epoch.max(self.saved.epoch);
        self.peers.values().any(|peer| peer.beat.role == Role::Resigned && peer.beat.epoch >= epoch)
    }

    pub(crate) fn retire(&mut self, place: Place, name: &str) {
        if place == Place::Broker {
            self.saved.retired_brokers.insert(name.to_owned());
            return;
        }
        self.saved.members.retain(|member, _| member.as_str() != name);
        self.saved.signers.retain(|member| member.as_str() != name);
        self.peers.retain(|member, _| member.as_str() != name);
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

    /// An operator has given up on what the silent members may hold. They still owe erasures.
    pub(crate) fn forget_absent(&mut self) {
        let present: BTreeSet<Id> = self.present().map(|beat| beat.member.clone()).collect();
        self.saved.signers.retain(|name| present.contains(name));
        self.peers.retain(|name, _| present.contains(name));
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
            pass: 0,
            sent_ms: 1,
            heard: BTreeMap::new(),
            replicated: true,
            wants_refill: false,
            members: BTreeMap::new(),
            retired_brokers: BTreeSet::new(),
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
        let saved = SavedMember {
            member: own.member.clone(),
            joined: true,
            epoch: 1,
            ..SavedMember::new()
        };
        let mut roster = Roster::new(saved);
        for other in others {
            roster.hear(other.clone(), &own);
        }
        (roster, own)
    }

    /// How many of its own heartbeats come back before it may claim the lead.
    fn beats_until_its_turn(others: &[Heartbeat]) -> u64 {
        let (mut roster, own) = having_heard(others);
        while !roster.is_turn_of(&own) {
            let sent_ms = roster.next_stamp();
            roster.hear(Heartbeat { sent_ms, ..own.clone() }, &own);
        }
        roster.echoes
    }

    #[test]
    fn a_follower_waits_out_the_lease_unless_the_leader_resigns() {
        assert_eq!(beats_until_its_turn(&[beat("z", Role::Leader, 10)]), LEASE_BEATS);
        assert_eq!(beats_until_its_turn(&[beat("z", Role::Resigned, 10)]), 0);
    }

    #[test]
    fn a_follower_is_level_only_as_of_a_heartbeat_of_its_own_that_the_leader_had_heard() {
        let (mut roster, own) = having_heard(&[beat("z", Role::Leader, 10)]);
        assert_eq!(roster.level_as_of(Seq(10)), None);
        for (sent_ms, stamp, size) in [(2, 100, 10), (3, 200, 11)] {
            let heard = BTreeMap::from([(own.process, stamp)]);
            roster.hear(Heartbeat { sent_ms, heard, ..beat("z", Role::Leader, size) }, &own);
        }
        let at = |ms| Some(roster.started + Duration::from_millis(ms));
        assert_eq!([9, 10, 11].map(|head| roster.level_as_of(Seq(head))), [None, at(100), at(200)]);
    }

    #[test]
    fn a_late_heartbeat_of_its_own_earlier_process_does_not_rename_a_member() {
        let earlier = Heartbeat { process: 0, ..beat("b", Role::Leader, 10) };
        let (mut roster, own) = having_heard(std::slice::from_ref(&earlier));
        assert_eq!(roster.saved.member, own.member);
        let heard = BTreeMap::from([(own.process, 1)]);
        roster.hear(Heartbeat { sent_ms: 2, heard, ..earlier }, &own);
        assert_ne!(roster.saved.member, own.member);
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
