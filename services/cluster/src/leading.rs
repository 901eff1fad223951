//! A member's time as the leader, and what ends it.

use crate::terms;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use deedlog_chain::Seq;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::replicator::Replicator;
use crate::roster::{BEAT_EVERY, LEASE};
use crate::{Member, Promotion};
use deedlog_nats::Relay;
use deedlog_nats::broker::Fault;
use deedlog_nats::events::{CHECK_EVERY, Events, RETRY, Tail};

/// Longer than JetStream takes to elect, so that a leader outlasts the loss of a broker.
const GIVE_UP_AFTER: Duration = Duration::from_secs(15);

/// A leader's standing with the stream, which outlasts its connections.
struct Hold {
    epoch: u64,
    /// When the stream was last known to end with this leader's message.
    confirmed_at: Instant,
    refill_to: Seq,
}

/// Why a leader must stop.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Deposed(&'static str);

impl Member {
    /// Does a leader's work until it may not, and says why.
    pub(crate) async fn lead(&self, promotions: &mut mpsc::Receiver<Promotion>) -> String {
        let epoch = match terms::term(&self.ledger) {
            Ok(term) => term.map_or(0, |(_, term)| term.epoch),
            Err(error) => return error.to_string(),
        };
        let relay = Relay {
            broker: self.broker.clone(),
            ledger: self.ledger.reader().clone(),
            progress: self.progress.clone(),
        };
        tokio::select! {
            why = self.replicate(epoch), if self.replicated => why,
            never = self.keep_sweeping(epoch), if self.replicated => match never {},
            () = relay.run(), if !self.replicated => "the relay ended".into(),
            why = self.watch_for_successor(epoch) => why,
            never = super::answer_all(promotions, Ok(())) => match never {},
        }
    }

    async fn watch_for_successor(&self, epoch: u64) -> String {
        loop {
            if let Some(next) = self.roster.lock().leader_since(epoch + 1) {
                return format!("member {} leads epoch {}", next.member, next.epoch);
            } else if let Some(failure) = self.ledger.marks().failure.filter(|_| self.replicated) {
                return format!("a write failed: {failure}");
            }
            sleep(BEAT_EVERY / 4).await;
        }
    }

    async fn replicate(&self, epoch: u64) -> String {
        let mut hold = Hold { epoch, confirmed_at: Instant::now(), refill_to: Seq(0) };
        loop {
            let Err(fault) = self.replicate_on_one_connection(&mut hold).await;
            if fault.is::<Deposed>() {
                return fault.to_string();
            } else if hold.confirmed_at.elapsed() > GIVE_UP_AFTER {
                return format!(
                    "JetStream has taken nothing for {} seconds: {fault}",
                    GIVE_UP_AFTER.as_secs()
                );
            }
            self.report(Some(format!("appends wait for JetStream: {fault}")));
            sleep(RETRY).await;
        }
    }

    async fn replicate_on_one_connection(&self, hold: &mut Hold) -> Result<Infallible, Fault> {
        let events = Events::open(&self.broker).await?;
        let synced = self.ledger.synced_reader();
        let tail = self.find_tail(&events, hold).await?;
        let mut replicator =
            Replicator::open(self, &events, tail, hold.epoch, hold.refill_to).await?;
        loop {
            let has_more =
                timeout(CHECK_EVERY, synced.wait_for(replicator.tail.seq.next())).await == Ok(true);
            let asked_at = Instant::now();
            // After a pause it looks first, so as to leave no content behind if it was deposed.
            if !has_more || hold.confirmed_at.elapsed() > LEASE / 2 {
                replicator.tail = self.find_tail(&events, hold).await?;
                replicator.refill_to = hold.refill_to;
            }
            if replicator.tail.seq < synced.head() {
                replicator.publish_page().await?;
            }
            hold.confirmed_at = asked_at;
            let seq = replicator.tail.seq;
            self.progress.send_modify(|progress| (progress.seq, progress.problem) = (seq, None));
        }
    }

    /// Where to go on in the stream, if this member still may.
    async fn find_tail(&self, events: &Events, hold: &mut Hold) -> Result<Tail, Fault> {
        let end = events.end().await?;
        let ledger = &self.ledger;
        let committed = ledger.reader().head();
        match end.last {
            Some(last) if last.epoch > hold.epoch || !last.is_in(&ledger.synced_reader()) => {
                return Err(Deposed("the stream ends with another leader's entry").into());
            }
            // An acknowledgement may have been lost.
            Some(last) if last.ends_batch => ledger.commit_to(last.seq),
            _ => {}
        }
        if end.seq() < committed {
            // Within a lease nobody else can have led, so what the stream lost is all here.
            if hold.confirmed_at.elapsed() > LEASE {
                return Err(Deposed("the stream lost entries while it was out of reach").into());
            } else if hold.refill_to < committed {
                tracing::warn!(from = %end.seq().next(), to = %committed, "the stream lost entries; refilling it");
            }
            hold.refill_to = committed;
        }
        Ok(end.tail(end.seq()))
    }
}
