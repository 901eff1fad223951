//! A member's time as a follower: it keeps up, checks the leader's word, and looks for its turn.

use std::sync::atomic::Ordering;

use deedlog_chain::{Checkpoint, Seq};
use deedlog_events::Facts;
use deedlog_events::leader::Leader;
use deedlog_nats::broker::Fault;
use deedlog_nats::events::RETRY;
use deedlog_store::{CopyError, Stored};
use tokio::sync::mpsc;
use tokio::time::sleep;

use crate::claim::Why;
use crate::commits::End;
use crate::fill::{Unfilled, is_fork};
use crate::follower::Follower;
use crate::promotion::Promotion;
use crate::roster::Roster;
use crate::{Member, terms};

/// How a round of following ended.
pub(crate) enum Round {
    Behind,
    /// It has all that the stream and the members can give, and another leads or is about to.
    Waiting,
    /// The same, but nobody leads, and this member may not.
    Hindered,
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
        let mut promotion: Option<Promotion> = None;
        loop {
            promotion = promotion.or_else(|| promotions.try_recv().ok());
            let round = self.round(&mut follower).await;
            if self.ledger.leads() {
                if let Some(request) = promotion {
                    let _ = request.answer.send(Ok(()));
                }
                return Ok(());
            }
            let is_stuck = round.as_ref().is_err_and(|fault| fault.is::<Unfilled>());
            self.is_stuck.store(is_stuck, Ordering::Relaxed);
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
            if let Some(mut request) = promotion.take() {
                match self.try_promotion(&round, &mut request).await {
                    Some(answer) => drop(request.answer.send(answer)),
                    None if request.answer.is_closed() => {}
                    None => promotion = Some(request),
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
        let leader = heard.leader_since(terms::epoch(&self.ledger)?);
        if leader.is_some_and(|leader| !leader.replicated) {
            *follower = None;
            if !self.fill_from_those_ahead(&heard).await? {
                self.fill_next().await?;
            }
            self.report(None);
            return Ok(Round::Behind);
        }
        let end = match self.read_commits(follower, leader.map(|leader| leader.size)).await {
            Ok(Some(end)) => end,
            Ok(None) => {
                self.report(None);
                return Ok(Round::Behind);
            }
            Err(fault) if is_fork(&fault) || fault.is::<Unfilled>() => return Err(fault),
            Err(fault) => {
                self.commits.links.move_on();
                self.fill_from_those_ahead(&heard).await?;
                return Err(fault);
            }
        };
        if self.fill_from_those_ahead(&heard).await? {
            return Ok(Round::Behind);
        }
        match self.may_claim(&heard, &self.beat()?, &end)? {
            Ok(()) => self.claim(end, Why::Elected).await.map(|()| Round::Leads),
            Err(problem) => {
                let round = if problem.is_some() { Round::Hindered } else { Round::Waiting };
                self.report(problem);
                Ok(round)
            }
        }
    }

    /// Applies the next page. Where there is none, it gives the stream's end, unless a leader is
    /// heard whose `size` it has: then the end is of no use.
    async fn read_commits<'a>(
        &'a self,
        follower: &mut Option<Follower<'a>>,
        size: Option<Seq>,
    ) -> Result<Option<End>, Fault> {
        if follower.is_none() {
            *follower = Follower::open(self).await?;
        }
        let Some(reading) = follower else {
            sleep(RETRY / 2).await;
            return Ok(Some(End::default()));
        };
        if reading.step().await? || size.is_some_and(|size| size <= self.ledger.reader().head()) {
            return Ok(None);
        }
        reading.reach_end().await
    }

    /// Says whether any member that was `heard` had more.
    async fn fill_from_those_ahead(&self, heard: &Roster) -> Result<bool, Fault> {
        let own = self.beat()?;
        let ahead = heard.present().filter(|beat| beat.is_ahead_of(&own));
        let Some(size) = ahead.map(|beat| beat.size).max() else { return Ok(false) };
        self.fill(size).await.map(|()| true)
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
            Ok(Round::Waiting | Round::Hindered) => true,
            Ok(_) => false,
            Err(fault) => !is_fork(fault) && !fault.is::<Unfilled>(),
        };
        if !self.replicates()
            && has_looked
            && self.roster.lock().knows_who_leads()
            && let Err(fault) = self.resume().await
        {
            self.report(Some(fault.to_string()));
        }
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
