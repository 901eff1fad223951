//! What `status` says of a member, of the others, and of the brokers.

use std::convert::Infallible;
use std::time::Duration;

use deedlog_events::Id;
use deedlog_nats::Progress;
use deedlog_nats::events::CHECK_EVERY;
use deedlog_proto::{ClusterStatus, FollowerStatus, RelayStatus};
use tokio::time::sleep;

use crate::Member;
use crate::beat::Role;
use crate::roster::{LEASE, Peer};

const CHECK_BROKERS_EVERY: Duration = Duration::from_secs(60);

impl Member {
    /// For a follower, how far it has read.
    pub fn relay_status(&self) -> RelayStatus {
        let Progress { stream, seq, problem } = self.progress.borrow().clone();
        let own_problem = self.problem.lock().clone();
        let (seq, problem) = match self.ledger.leads() {
            true => (seq, own_problem.or(problem)),
            false => (self.ledger.reader().head(), own_problem),
        };
        RelayStatus { stream, seq: seq.0, problem, warnings: self.broker_warnings.lock().clone() }
    }

    /// Its place among the members, unless it is alone; and the others that follow.
    pub fn status(&self) -> (Option<ClusterStatus>, Vec<FollowerStatus>) {
        let Some(own) = self.beat().ok().filter(|_| self.is_in_cluster()) else {
            return (None, Vec::new());
        };
        let roster = self.roster.lock();
        let leader = roster.leader(&own).or(Some(&own).filter(|own| own.role == Role::Leader));
        let size = leader.unwrap_or(&own).size.0;
        let follower = |name: &Id| match roster.peers.get(name) {
            Some(peer) => follower_status(peer, size),
            None => FollowerStatus {
                name: name.to_string(),
                lag: size,
                can_lead: roster.saved.signers.contains(name),
                problem: Some("silent since this node started".into()),
                ..FollowerStatus::default()
            },
        };
        let others = roster.saved.members.keys();
        let others = others.filter(|name| leader.is_none_or(|leader| leader.member != **name));
        let cluster = ClusterStatus {
            member: own.member.to_string(),
            ack: if self.replicates() { "replicated" } else { "local" }.into(),
            epoch: own.epoch,
            leader: leader.map(|leader| leader.url.clone().unwrap_or_default()),
            can_lead: own.can_lead,
            problem: own.problem.clone(),
        };
        (Some(cluster), others.map(follower).collect())
    }

    /// How many entries this member is behind the leader, where another leads and is heard.
    pub fn lag(&self) -> Option<u64> {
        let own = self.beat().ok().filter(|own| own.role != Role::Leader)?;
        self.roster.lock().leader(&own).map(|leader| leader.size.0.saturating_sub(own.size.0))
    }

    /// Sets what `status` shows, and logs a problem that is new.
    pub(crate) fn report(&self, problem: Option<String>) {
        let mut shown = self.problem.lock();
        if let Some(problem) = problem.as_ref().filter(|_| problem != *shown) {
            tracing::warn!("{problem}");
        }
        *shown = problem;
    }

    pub(crate) async fn keep_checking_brokers(&self) -> Infallible {
        loop {
            let Ok(warnings) = self.broker.sync_warnings().await else {
                sleep(CHECK_EVERY).await;
                continue;
            };
            *self.broker_warnings.lock() = warnings;
            sleep(CHECK_BROKERS_EVERY).await;
        }
    }
}

fn follower_status(Peer { beat, heard_at, .. }: &Peer, leaders_size: u64) -> FollowerStatus {
    let silence = heard_at.elapsed();
    let is_silent = silence > LEASE;
    FollowerStatus {
        name: beat.member.to_string(),
        url: beat.url.clone().unwrap_or_default(),
        seq: beat.size.0,
        lag: leaders_size.saturating_sub(beat.size.0),
        can_lead: beat.can_lead,
        problem: is_silent
            .then(|| format!("silent for {} seconds", silence.as_secs()))
            .or_else(|| beat.problem.clone()),
    }
}
