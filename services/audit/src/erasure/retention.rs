//! Erasure by age, and the finishing of erasures that are owed.

use std::sync::Arc;
use std::time::Duration;

use deedlog_chain::kinds::is_erasable;
use deedlog_chain::{Seq, SeqSet};
use deedlog_command::{Blocking, Error};
use deedlog_events::identity::Principal;
use deedlog_events::memory::Status;
use deedlog_events::{hold, time};
use deedlog_memory::view as memory;
use deedlog_store::Detail;
use tokio::time::{Instant, timeout};

use super::Erasure;
use super::progress::Progress;
use crate::doubts::Doubts;
use crate::erasure_events::erasure_events;

const RETRY_OWED_EVERY: Duration = Duration::from_secs(5);
/// Each pass that erases rewrites table files, so passes are rare.
const LONGEST_BETWEEN_PASSES: Duration = Duration::from_secs(60 * 60);
const ENTRIES_PER_PASS: usize = 1_000_000;

/// How far the passes have come since the node started.
#[derive(Default)]
struct Sweep {
    through: Seq,
    /// Old enough, but held or in use when last looked at.
    spared: Vec<Seq>,
}

impl Erasure {
    /// Finishes the erasures that are owed and, while nothing is in doubt, erases what is older than `max_age`.
    pub async fn keep_erasing(self: Arc<Self>, max_age: Option<Duration>, doubts: Arc<Doubts>) {
        let mut sweep = Sweep::default();
        let mut next_pass = Instant::now();
        let mut adopted = self.ledger.adopted_checkpoints();
        // A store that comes from a backup may be behind the ledger.
        if let Err(error) = self.erase_own_files().await {
            tracing::warn!(%error, "the store of files may still have what was erased");
        }
        loop {
            let erasure_guard = self.lock().await;
            let is_due = self.ledger.leads() && Instant::now() >= next_pass;
            if let Some(max_age) = max_age
                && is_due
                && doubts.are_settled().await
            {
                match self.expire(max_age, &mut sweep).await {
                    Ok(true) => {}
                    Ok(false) => next_pass = Instant::now() + max_age.min(LONGEST_BETWEEN_PASSES),
                    Err(error) => tracing::warn!(%error, "retention could not erase"),
                }
            }
            if self.owed() > 0 {
                self.finish_erasures(&Progress::default())
                    .await
                    .iter()
                    .for_each(|place| tracing::warn!(place, "an erasure is still owed"));
            }
            drop(erasure_guard);
            // A follower may remove content only once a checkpoint covers the erasure.
            let _ = timeout(RETRY_OWED_EVERY, adopted.changed()).await;
        }
    }

    /// Records the erasure of what has grown too old. Says whether more is waiting.
    async fn expire(self: &Arc<Self>, max_age: Duration, sweep: &mut Sweep) -> Result<bool, Error> {
        let cutoff_us = time::now_us().saturating_sub_unsigned(max_age.as_micros() as u64);
        let start = sweep.through;
        let (old, through) = self
            .blocking(move |this| {
                let mut old = Vec::new();
                let mut through = start;
                for stored in
                    this.ledger.reader().scan(start.next(), Detail::Content).take(ENTRIES_PER_PASS)
                {
                    let stored = stored?;
                    if stored.record.time_us > cutoff_us {
                        break;
                    }
                    through = stored.record.seq;
                    let expires =
                        is_erasable(&stored.record.kind) && stored.record.stream != hold::STREAM;
                    old.extend(stored.content.bytes().filter(|_| expires).map(|_| through));
                }
                Ok((old, through))
            })
            .await?;
        let candidates = [&sweep.spared[..], &old].concat();
        let held = self.held().await?;
        let sorted = self.memory.view().query(move |rows| {
            let mut expired = Vec::new();
            let mut spared = Vec::new();
            for &seq in &candidates {
                // What an agent can still recall is in use, however old.
                let is_recalled = memory::with_text(rows, seq)?.is_some_and(|memory| {
                    memory.state.text == seq && memory.state.status == Status::Active
                });
                if is_recalled || held.iter().any(|(_, held)| held.contains(seq)) {
                    spared.push(seq)
                } else {
                    expired.push(seq)
                }
            }
            Ok((expired.into_iter().collect::<SeqSet>(), spared))
        });
        let (expired, spared) = sorted.await?;
        self.ledger.append(Principal::NODE, erasure_events(&expired, None)).await?;
        *sweep = Sweep { through, spared };
        Ok(through.0 - start.0 == ENTRIES_PER_PASS as u64)
    }
}
