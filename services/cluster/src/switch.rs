//! With no `nats.ack`, a leader begins to replicate once that would let another take its place.

use deedlog_nats::broker::{Fault, is_clustered};
use deedlog_nats::events::CHECK_EVERY;
use tokio::time::sleep;

use crate::Member;
use crate::claim::Why;
use crate::replicator::Replicator;
use crate::roster::BEAT_EVERY;

/// A follower has joined once it lacks no more entries than this. Appends wait while the stream is
/// given those.
const JOINED_WITHIN: u64 = 10_000;

impl Member {
    /// Returns once the entry that records the switch is synced. The stream then commits it.
    pub(crate) async fn switch_when_due(&self) {
        loop {
            match self.try_switch().await {
                Ok(true) => return,
                Ok(false) => sleep(BEAT_EVERY / 4).await,
                Err(fault) => {
                    self.report(Some(format!("appends are not replicated yet: {fault}")));
                    sleep(CHECK_EVERY).await;
                }
            }
        }
    }

    async fn try_switch(&self) -> Result<bool, Fault> {
        let head = self.ledger.reader().head();
        let has_joined = self.second_copy().is_some_and(|size| size.0 + JOINED_WITHIN >= head.0);
        if self.broker.settings().ack.is_some() || !has_joined {
            return Ok(false);
        }
        if !self.commits.links.ask(async |context| Ok(is_clustered(&context))).await? {
            return Ok(false);
        }
        let end = self.commits.end().await?;
        if end.label().is_some_and(|last| !last.is_in(&self.ledger)) {
            return Err(self.foreign_commits());
        }
        // No append waits for the stream until it has shown that it takes this member's messages.
        Replicator::announce(self, end, head).await?;
        // With its file, the node restarts as a member, and so never again commits alone.
        self.save()?;
        self.begin_term(Why::Elected, true).await?;
        tracing::info!(
            "a follower that can lead has joined, so appends are replicated from now on"
        );
        Ok(true)
    }
}
