//! A member's time as a follower: it keeps up, checks the leader's word, and looks for its turn.

use crate::terms;
use std::time::{Duration, Instant};

use deedlog_chain::{Checkpoint, Seq};
use deedlog_events::Facts;
use deedlog_events::leader::Leader;
use deedlog_store::{CopyError, Stored};
use tokio::sync::mpsc;
use tokio::time::sleep;

use crate::fill::{Lacking, Unfilled, is_fork};
use crate::follower::Follower;
use crate::roster::LEASE;
use crate::{Member, Promotion};
use deedlog_nats::broker::Fault;
use deedlog_nats::events::RETRY;

/// How long a promotion waits for the old leader's lease to end.
const PROMOTION_LEASE_WAIT: Duration = LEASE.saturating_add(Duration::from_secs(2));
/// How long it goes on trying after faults.
const PROMOTION_PATIENCE: Duration = Duration::from_secs(30);

/// How far an operator's promotion has come.
struct Attempt {
    asked_at: Instant,
    stream_end: Option<u64>,
}

/// How a round of following ended.
enum Round {
    Behind,
    /// It has all that the stream and the members can give.
    CaughtUp,
    Leads,
}

impl Member {
    /// Follows until this member leads, or gives the alarm of a fork.
    pub(crate) async fn follow(
        &self,
        promotions: &mut mpsc::Receiver<Promotion>,
    ) -> Result<(), String> {
        let mut follower = None;
        let mut checkpoint = None;
        let mut forked_at = None;
        let mut promotion: Option<(Promotion, Attempt)> = None;
        loop {
            promotion = promotion.or_else(|| {
                Some((
                    promotions.try_recv().ok()?,
                    Attempt { asked_at: Instant::now(), stream_end: None },
                ))
            });
            let round = self.round(&mut follower).await;
            let head = self.ledger.reader().head();
            match self.heed_leader(&mut checkpoint) {
                Err(fork) if is_fork(&fork) => return Err(fork.to_string()),
                Err(fault) => self.report(Some(fault.to_string())),
                Ok(()) => {}
            }
            if let Err(fault) = &round {
                // A promotion deletes messages that were already on their way here, so it looks twice.
                if is_fork(fault) && forked_at.replace(head) == Some(head) {
                    return Err(fault.to_string());
                }
                self.report(Some(fault.to_string()));
                follower = None;
            }
            self.resume_local_lead(&round).await;
            if let Some((request, mut attempt)) = promotion.take() {
                match self.try_promotion(&round, &mut attempt).await {
                    Some(answer) => drop(request.send(answer)),
                    None if request.is_closed() => {}
                    None => promotion = Some((request, attempt)),
                }
            }
            if self.ledger.leads() {
                return Ok(());
            } else if round.is_err() {
                sleep(RETRY).await;
            }
        }
    }

    async fn round<'a>(&'a self, follower: &mut Option<Follower<'a>>) -> Result<Round, Fault> {
        // Taken first: whatever these members had committed was in the stream before it is read.
        let heard = self.roster.lock().clone();
        let reading = match follower {
            Some(reading) => reading,
            None => follower.insert(Follower::open(self).await?),
        };
        let Some(end) = reading.step().await? else {
            self.report(None);
            return Ok(Round::Behind);
        };
        let own = self.beat()?;
        if let Some(size) =
            heard.present().filter(|beat| beat.is_ahead_of(&own)).map(|beat| beat.size).max()
        {
            self.fill(size, Lacking::Entry(own.size.next())).await?;
            return Ok(Round::Behind);
        }
        match self.may_claim(&heard, &own, &end)? {
            Ok(()) => {
                self.claim(&reading.events, end, reading.is_in_batch(), super::claim::Why::Elected)
                    .await?;
                Ok(Round::Leads)
            }
            Err(problem) => {
                self.report(problem);
                Ok(Round::CaughtUp)
            }
        }
    }

    pub(crate) async fn copy(&self, entries: &[Stored]) -> Result<(), Fault> {
        if entries.is_empty() {
            return Ok(());
        }
        self.copy_entries(entries).await?;
        // A new leader's first heartbeat may come after its first entry.
        if entries.iter().any(|stored| stored.record.kind == Leader::KIND) {
            self.roster.lock().renew_lease();
        }
        Ok(())
    }

    /// Compares the leader's head with this ledger, and adopts its checkpoints. One that is ahead is
    /// kept `waiting`, since under load the latest always is.
    fn heed_leader(&self, waiting: &mut Option<(u64, Checkpoint)>) -> Result<(), Fault> {
        let ledger = self.ledger.reader();
        let head = self.ledger.reader().head();
        let epoch = terms::epoch(&self.ledger)?;
        let leader = self.roster.lock().leader_since(epoch).cloned();
        let mut latest = None;
        if let Some(leader) = leader {
            if (Seq(1)..=head).contains(&leader.size)
                && leader.hash != Some(ledger.hash(leader.size)?.to_string())
            {
                return Err(
                    CopyError::fork(leader.size, "the leader holds another in its place").into()
                );
            }
            latest = leader.checkpoint.and_then(|note| Some((leader.epoch, note.parse().ok()?)));
        }
        // One from before a promotion may cover entries that were lost.
        let kept = waiting.take().filter(|(signed_in, _)| *signed_in >= epoch);
        let reached = |(_, checkpoint): &(u64, Checkpoint)| checkpoint.size <= head;
        let next = latest.clone().filter(reached).or(kept).or(latest);
        match next {
            Some(next) if !reached(&next) => *waiting = Some(next),
            Some((_, next)) if next != self.ledger.signed().1 => {
                self.ledger.adopt_checkpoint(next, self.joining.trusted_key.as_ref())?;
            }
            _ => {}
        }
        Ok(())
    }

    /// Where appends are not replicated, the last leader goes on after a restart, with or without
    /// a broker, unless it learns that another has been promoted.
    async fn resume_local_lead(&self, round: &Result<Round, Fault>) {
        let has_looked = match round {
            Ok(Round::CaughtUp) => true,
            Ok(_) => false,
            Err(fault) => !is_fork(fault) && !fault.is::<Unfilled>(),
        };
        if !self.replicated
            && has_looked
            && self.roster.lock().knows_who_leads()
            && let Err(fault) = self.resume().await
        {
            self.report(Some(fault.to_string()));
        }
    }

    /// The answer to an operator's request, once there is one.
    async fn try_promotion(
        &self,
        round: &Result<Round, Fault>,
        attempt: &mut Attempt,
    ) -> Option<Result<(), String>> {
        let asked_at = attempt.asked_at;
        if self.ledger.leads() {
            return Some(Ok(()));
        } else if let Err(error) = self.ledger.check_signing_key() {
            return Some(Err(format!(
                "this follower cannot sign, so it cannot lead; start it with --signing-key ({error})"
            )));
        } else if !self.roster.lock().is_lease_over() {
            let is_alive = asked_at.elapsed() > PROMOTION_LEASE_WAIT
                && self.status().0.is_some_and(|own| own.leader.is_some());
            return is_alive.then(|| Err("the leader is alive; stop it first".into()));
        }
        let fault = match round {
            Ok(Round::Behind | Round::Leads) => return None,
            // What the stream holds was acknowledged, and is not given up over a passing fault.
            Err(fault) if is_fork(fault) || self.replicated && !fault.is::<Unfilled>() => {
                fault.to_string()
            }
            Ok(Round::CaughtUp) | Err(_) => match self.force(&mut attempt.stream_end).await {
                Ok(answer) => return Some(answer),
                Err(fault) => fault.to_string(),
            },
        };
        (asked_at.elapsed() > PROMOTION_PATIENCE).then_some(Err(fault))
    }

    /// Commits a leader's batches. Entries of its own that they displace were never acknowledged,
    /// and are set aside in a file.
    async fn copy_entries(&self, entries: &[Stored]) -> Result<(), CopyError> {
        match self.ledger.copy(entries).await {
            Err(CopyError::Diverged) => {
                let _erasure_guard = self.erasure.lock().await;
                self.erasure.set_tail_aside()?;
                self.ledger.cut_back().await?;
                self.ledger.copy(entries).await
            }
            copied => copied,
        }
    }
}
