//! Whether each broker that keeps a stream has acted on all that the stream's leader has.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use async_nats::jetstream::stream::{ClusterInfo, PeerInfo};
use deedlog_nats::broker::Fault;
use tokio::time::{sleep, sleep_until};

use crate::commits::Commits;

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// How long a replica has to show that it is level.
const LEVEL_WAIT: Duration = Duration::from_secs(3);
/// A replica acts on a message when the next one, or a heartbeat, tells it that it is committed.
const ACT_WAIT: Duration = Duration::from_millis(1500);
/// After an election or a return, a replica may pass for level while it waits 5 seconds for an answer
/// that will not come, and acts on nothing.
const UNSETTLED_FOR: Duration = Duration::from_secs(6);
const AWAY_AFTER: Duration = Duration::from_secs(2);

/// Watches the stream of commits for elections, and for brokers that go or come back.
pub(crate) struct Replicas<'a> {
    commits: &'a Commits,
    /// Its leader, and the brokers that are away.
    standing: Option<(Option<String>, BTreeSet<String>)>,
    settled_at: Instant,
}

impl<'a> Replicas<'a> {
    pub(crate) fn new(commits: &'a Commits) -> Self {
        Self { commits, standing: None, settled_at: Instant::now() }
    }

    /// Call it about once a second.
    pub(crate) async fn look(&mut self) {
        let is_away = |peer: &&PeerInfo| peer.offline || peer.active > AWAY_AFTER;
        let standing = self.cluster_of(&self.commits.name).await.ok().map(|cluster| {
            let away = cluster.replicas.iter().filter(is_away).map(|peer| peer.name.clone());
            (cluster.leader.clone(), away.collect())
        });
        if standing.is_none() || standing != self.standing {
            self.settled_at = Instant::now() + UNSETTLED_FOR;
        }
        self.standing = standing;
    }

    /// Waits for the brokers to act on what these streams now hold, and gives those that do not.
    pub(crate) async fn await_all(
        &mut self,
        streams: &[String],
    ) -> Result<BTreeSet<String>, Fault> {
        let mut missed = BTreeSet::new();
        let mut has_replicas = false;
        for stream in streams {
            has_replicas |= !self.cluster_of(stream).await?.replicas.is_empty();
            missed.extend(self.never_level(stream).await?);
        }
        if has_replicas {
            self.look().await;
            sleep_until(self.settled_at.into()).await;
            sleep(ACT_WAIT).await;
            // One that fell meanwhile may not have acted.
            for stream in streams {
                missed.extend(self.behind(stream, &missed).await?);
            }
        }
        Ok(missed)
    }

    /// The brokers that are not once seen to be level with a stream, within a moment.
    pub(crate) async fn never_level(&self, stream: &str) -> Result<BTreeSet<String>, Fault> {
        self.behind(stream, &BTreeSet::new()).await
    }

    /// The brokers that are not level with a stream just now.
    pub(crate) async fn not_level(&self, stream: &str) -> Result<BTreeSet<String>, Fault> {
        let is_level =
            |peer: &PeerInfo| peer.current && !peer.offline && peer.lag.unwrap_or(0) == 0;
        let peers = self.cluster_of(stream).await?.replicas.into_iter();
        Ok(peers.filter(|peer| !is_level(peer)).map(|peer| peer.name).collect())
    }

    async fn behind(
        &self,
        stream: &str,
        known: &BTreeSet<String>,
    ) -> Result<BTreeSet<String>, Fault> {
        let began = Instant::now();
        let mut behind = self.not_level(stream).await?;
        while !behind.is_subset(known) && began.elapsed() < LEVEL_WAIT {
            sleep(LOOK_EVERY).await;
            behind = &behind & &self.not_level(stream).await?;
        }
        Ok(behind)
    }

    async fn cluster_of(&self, stream: &str) -> Result<ClusterInfo, Fault> {
        let found = self.commits.find(stream).await?;
        Ok(found.and_then(|(_, stream)| stream.cached_info().cluster.clone()).unwrap_or_default())
    }
}
