//! A member's time as the leader, and what ends it.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use bytes::Bytes;
use deedlog_chain::Seq;
use deedlog_nats::Relay;
use deedlog_nats::broker::Fault;
use deedlog_nats::events::{CHECK_EVERY, RETRY};
use tokio::sync::{Mutex, mpsc};
use tokio::time::{sleep, timeout};

use crate::beat::Role;
use crate::commits::{End, Purpose};
use crate::promotion::Promotion;
use crate::replicator::{GIVE_UP_AFTER, Replicator, refill_in_turns};
use crate::roster::{BEAT_EVERY, LEASE};
use crate::{Member, terms};

/// The stream keeps what a second member has for this long, for the others to read.
const KEPT_FOR: Duration = Duration::from_secs(30);

/// How often a leader looks again at a stream that seems to have lost entries.
const SECOND_LOOKS: usize = 4;

/// Why a leader must stop.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Deposed(&'static str);

impl Member {
    /// Does a leader's work until it may not, and says why.
    pub(crate) async fn lead(&self, promotions: &mut mpsc::Receiver<Promotion>) -> String {
        let relay = Relay {
            broker: self.broker.clone(),
            ledger: self.ledger.reader().clone(),
            progress: self.progress.clone(),
        };
        // A task of its own, so that a page of the relay's delays no commit.
        let _relaying = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(relay.run()));
        let commit = async {
            if !self.ledger.is_replicating() {
                tokio::select! {
                    () = self.switch_when_due() => {}
                    never = self.keep_sweeping(None) => match never {},
                }
            }
            self.replicate().await
        };
        tokio::select! {
            biased;
            why = self.watch_lead() => why,
            why = commit => why,
            never = super::answer_all(promotions, Ok(())) => match never {},
        }
    }

    async fn watch_lead(&self) -> String {
        loop {
            match self.reason_to_step_down() {
                Ok(None) => self.name_holders(),
                Ok(Some(why)) => return why,
                Err(fault) => return fault.to_string(),
            }
            sleep(BEAT_EVERY / 4).await;
        }
    }

    fn reason_to_step_down(&self) -> Result<Option<String>, Fault> {
        let epoch = terms::epoch(&self.ledger)?;
        let successor = self.roster.lock().leader_since(epoch + 1).cloned();
        let silence = self.roster.lock().confirmed_at.map(|at| at.elapsed());
        Ok(if let Some(next) = successor {
            Some(format!("member {} leads epoch {}", next.member, next.epoch))
        } else if !self.ledger.is_replicating() {
            None
        } else if let Some(failure) = self.ledger.marks().failure {
            Some(format!("a write failed: {failure}"))
        } else if self.has_outlived_lease() {
            Some("its lease has ended: neither JetStream nor a follower answers".into())
        } else if silence.is_some_and(|silence| silence > GIVE_UP_AFTER) {
            Some(format!("JetStream has taken nothing for {} seconds", GIVE_UP_AFTER.as_secs()))
        } else {
            None
        })
    }

    async fn replicate(&self) -> String {
        loop {
            let Err(fault) = self.replicate_from_streams_end().await;
            if fault.is::<Deposed>() {
                return fault.to_string();
            }
            self.report(Some(format!("appends wait for JetStream: {fault}")));
            sleep(RETRY).await;
        }
    }

    async fn replicate_from_streams_end(&self) -> Result<Infallible, Fault> {
        // It is handed over in turn, so a live group waits for one message of other work at most.
        let replicator = Mutex::new(self.take_up_stream().await?);
        tokio::select! {
            fault = self.keep_publishing(&replicator) => fault,
            fault = self.keep_refilling(&replicator) => fault,
            never = self.keep_trimming(&replicator) => match never {},
            never = self.keep_sweeping(Some(&replicator)) => match never {},
        }
    }

    /// Where to go on in the stream, if this member still may.
    async fn take_up_stream(&self) -> Result<Replicator<'_>, Fault> {
        let committed = self.ledger.reader().head();
        let end = self.settled_end(committed).await?;
        if let Some(last) = end.label() {
            // A group can reach the stream before it reaches the disk.
            let _ = timeout(CHECK_EVERY, self.ledger.synced_reader().wait_for(last.tip)).await;
            if !last.is_in(&self.ledger) {
                return Err(Deposed("the stream ends with another leader's entry").into());
            }
        }
        if end.lacks(committed) {
            // Within a lease nobody else can have led, so what the stream lacks is all here.
            if self.is_out_of_touch() {
                return Err(Deposed("the stream lost entries while it was out of reach").into());
            }
            tracing::info!(through = %committed, "bringing the stream of commits up to the ledger");
        }
        Replicator::resume(self, end, committed).await
    }

    /// Around an election a broker may show an older end of the stream. One that would end this
    /// lead is therefore read again, by the other servers too.
    async fn settled_end(&self, committed: Seq) -> Result<End, Fault> {
        let mut end = self.commits.end().await?;
        for _ in 0..SECOND_LOOKS {
            if end.label().is_none() || !end.lacks(committed) || !self.is_out_of_touch() {
                break;
            }
            self.commits.links.move_on();
            sleep(RETRY).await;
            end = self.commits.end().await?;
        }
        Ok(end)
    }

    /// Whether the stream has taken nothing from this member for a lease.
    fn is_out_of_touch(&self) -> bool {
        self.roster.lock().confirmed_at.is_none_or(|at| at.elapsed() > LEASE)
    }

    /// While nothing is appended, an empty message renews the lease and finds a stream that was lost.
    async fn keep_publishing(
        &self,
        replicator: &Mutex<Replicator<'_>>,
    ) -> Result<Infallible, Fault> {
        let mut tip = replicator.lock().await.label.tip;
        loop {
            let chained = timeout(CHECK_EVERY, self.ledger.wait_for_chained(tip.next())).await;
            let mut replicator = replicator.lock().await;
            match chained {
                Ok(()) => replicator.publish_group().await?,
                Err(_) => replicator.publish_no_entries(Purpose::Live, Bytes::new()).await?,
            }
            tip = replicator.label.tip;
        }
    }

    /// Publishes again what a follower can get in no other way, as one with no key cannot.
    async fn keep_refilling(
        &self,
        replicator: &Mutex<Replicator<'_>>,
    ) -> Result<Infallible, Fault> {
        loop {
            sleep(CHECK_EVERY).await;
            let roster = self.roster.lock().clone();
            let stuck = roster.present().filter(|it| it.wants_refill && it.role == Role::Follower);
            if let Some(size) = stuck.map(|beat| beat.size).min() {
                let tip = replicator.lock().await.label.tip;
                refill_in_turns(replicator, size, tip).await?;
            }
        }
    }

    /// Removes the messages whose entries a second member has.
    async fn keep_trimming(&self, replicator: &Mutex<Replicator<'_>>) -> Infallible {
        loop {
            let (sequence, tip) = {
                let replicator = replicator.lock().await;
                (replicator.sequence, replicator.label.tip)
            };
            let marked = Instant::now();
            loop {
                sleep(CHECK_EVERY).await;
                let mut replicator = replicator.lock().await;
                replicator.note_copies();
                if marked.elapsed() >= KEPT_FOR && replicator.label.copied >= tip {
                    break;
                }
            }
            if let Err(fault) = self.commits.purge_before(sequence).await {
                tracing::warn!(%fault, "cannot trim the stream of commits");
            }
        }
    }
}
