//! Carries erasures to the brokers' files.
//!
//! A broker overwrites a message that is deleted, but not one that it learns of only as it catches
//! up. So the stream of commits is not picked over: all that it holds is dropped, by whole files.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use bytes::Bytes;
use deedlog_audit::erasure::lookup::last_erasure;
use deedlog_chain::Seq;
use deedlog_nats::broker::{Fault, filler};
use deedlog_nats::flush_ingest;
use tokio::sync::Mutex;
use tokio::time::sleep;

use crate::commits::Purpose;
use crate::replicas::Replicas;
use crate::replicator::{Replicator, refill_in_turns};
use crate::{Member, terms};

const LOOK_EVERY: Duration = Duration::from_millis(50);
const RETRY_EVERY: Duration = Duration::from_secs(1);

/// How far this leader's sweeps have come.
#[derive(Clone, Default)]
pub(crate) struct Sweep {
    /// The last erasure that has reached every broker but the `missed`.
    pub(crate) done_through: Seq,
    pub(crate) missed: BTreeSet<String>,
    pub(crate) problem: Option<String>,
    /// Whether any term has put content on the brokers.
    pub(crate) has_replicated: bool,
    is_due: bool,
}

impl Sweep {
    pub(crate) fn again(&mut self) {
        self.is_due = true;
    }
}

impl Member {
    /// A leader takes up the erasures that the last one left unfinished.
    pub(crate) fn begin_sweeping(&self) -> Result<(), Fault> {
        let has_replicated = terms::terms(&self.ledger)?.iter().any(|(_, term)| term.replicated);
        let done_through = self.roster.lock().saved.swept;
        *self.sweep.lock() =
            Sweep { done_through, has_replicated, is_due: true, ..Sweep::default() };
        self.name_holders();
        Ok(())
    }

    /// `replicator` is there where appends are replicated.
    pub(crate) async fn keep_sweeping(
        &self,
        replicator: Option<&Mutex<Replicator<'_>>>,
    ) -> Infallible {
        let mut replicas = Replicas::new(&self.commits);
        let mut looked_for_brokers = Instant::now();
        loop {
            if looked_for_brokers.elapsed() > RETRY_EVERY {
                if replicator.is_some() {
                    replicas.look().await;
                }
                // One that cannot be asked about has not returned.
                let _ = self.notice_returned_brokers(&replicas).await;
                looked_for_brokers = Instant::now();
            }
            let problem = self
                .sweep_if_due(replicator, &mut replicas)
                .await
                .err()
                .map(|fault| fault.to_string());
            let before = std::mem::replace(&mut self.sweep.lock().problem, problem.clone());
            if let (Some(fault), None) = (&problem, before) {
                tracing::warn!(fault, "erased content may still be on the brokers; trying again");
            }
            sleep(if problem.is_some() { RETRY_EVERY } else { LOOK_EVERY }).await;
        }
    }

    async fn sweep_if_due(
        &self,
        replicator: Option<&Mutex<Replicator<'_>>>,
        replicas: &mut Replicas<'_>,
    ) -> Result<(), Fault> {
        let swept = self.roster.lock().saved.swept;
        let Sweep { done_through, has_replicated, is_due, .. } = *self.sweep.lock();
        let through = last_erasure(self.ledger.reader(), done_through)?;
        if through == done_through && !is_due {
            return Ok(());
        }
        let subjects = self.broker.subjects();
        let mut missed = BTreeSet::new();
        if has_replicated {
            // Where format 1 kept content.
            missed.extend(self.delete_stream(&subjects.stream_of("content"), replicas).await?);
        }
        if has_replicated && replicator.is_none() {
            if self.commits.end().await?.label().is_some_and(|last| !last.is_in(&self.ledger)) {
                return Err(self.foreign_commits());
            }
            missed.extend(self.delete_stream(&self.commits.name, replicas).await?);
        }
        if through > swept {
            missed.extend(replicas.await_all(&self.clear_streams(replicator).await?).await?);
        }
        let mut roster = self.roster.lock();
        if missed.is_subset(&roster.saved.retired_brokers) {
            roster.saved.swept = through;
        }
        drop(roster);
        *self.sweep.lock() =
            Sweep { done_through: through, missed, has_replicated, ..Sweep::default() };
        Ok(())
    }

    /// Clears the streams that are in use, and gives their names.
    async fn clear_streams(
        &self,
        replicator: Option<&Mutex<Replicator<'_>>>,
    ) -> Result<Vec<String>, Fault> {
        let mut cleared = Vec::new();
        if let Some(replicator) = replicator {
            self.clear_commits(replicator).await?;
            cleared.push(self.commits.name.clone());
        }
        if self.broker.settings().ingest {
            let name = self.broker.subjects().stream_of("ingest");
            if let Some((context, _)) = self.commits.find(&name).await? {
                flush_ingest(&self.broker, &context).await?;
                cleared.push(name);
            }
        }
        Ok(cleared)
    }

    /// Filler ends the files that hold the content. What only this member has is then published
    /// again, as the erasure left it, and all before is dropped. Appends go on in between.
    async fn clear_commits(&self, replicator: &Mutex<Replicator<'_>>) -> Result<(), Fault> {
        let part_bytes = replicator.lock().await.part_bytes;
        for chunk in filler(part_bytes) {
            replicator.lock().await.publish_no_entries(Purpose::Filler, chunk).await?;
        }
        let (keep_from, label) = {
            let mut replicator = replicator.lock().await;
            replicator.note_copies();
            replicator.publish_no_entries(Purpose::Live, Bytes::new()).await?;
            (replicator.sequence, replicator.label)
        };
        refill_in_turns(replicator, label.copied, label.tip).await?;
        self.commits.purge_before(keep_from).await
    }

    /// Deletes a stream that is no longer used. While a broker that keeps it does not answer, it
    /// gives that one's name instead: with the stream gone, nothing would say that it still has it.
    async fn delete_stream(
        &self,
        name: &str,
        replicas: &Replicas<'_>,
    ) -> Result<BTreeSet<String>, Fault> {
        let Some((context, _)) = self.commits.find(name).await? else { return Ok(BTreeSet::new()) };
        let missed = replicas.never_level(name).await?;
        if missed.is_subset(&self.roster.lock().saved.retired_brokers) {
            context.delete_stream(name).await?;
            tracing::info!(stream = name, "deleted a stream that is no longer used");
        }
        Ok(missed)
    }

    /// A broker that is back is swept again, and is no longer retired.
    async fn notice_returned_brokers(&self, replicas: &Replicas<'_>) -> Result<(), Fault> {
        let mut awaited = self.roster.lock().saved.retired_brokers.clone();
        awaited.extend(self.sweep.lock().missed.clone());
        if awaited.is_empty() {
            return Ok(());
        }
        for stream in ["commits", "ingest", "content"] {
            awaited =
                &awaited - &replicas.not_level(&self.broker.subjects().stream_of(stream)).await?;
        }
        if !awaited.is_empty() {
            self.roster.lock().saved.retired_brokers.retain(|name| !awaited.contains(name));
            self.sweep.lock().again();
        }
        Ok(())
    }
}
