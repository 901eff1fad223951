//! An operator's request that a follower lead, and what that would lose.

use std::time::{Duration, Instant};

use deedlog_chain::Seq;
use deedlog_nats::broker::Fault;
use deedlog_nats::events::Events;
use tokio::sync::oneshot;

use crate::claim::Why;
use crate::commits::End;
use crate::fill::{Unfilled, is_fork};
use crate::following::Round;
use crate::roster::LEASE;
use crate::{Member, terms};

/// How long a promotion waits for the old leader's lease to end.
const LEASE_WAIT: Duration = LEASE.saturating_add(Duration::from_secs(2));
/// How long it goes on trying after faults.
const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Promotion {
    /// The error is a refusal.
    pub(crate) answer: oneshot::Sender<Result<(), String>>,
    accept_loss: bool,
    asked_at: Instant,
    /// Where the streams of commits and of entries ended at the last try.
    ends: Option<(u64, u64)>,
}

impl Member {
    /// Makes a follower the leader. The error says why not.
    pub async fn promote(&self, accept_loss: bool) -> Result<(), String> {
        let (answer, answered) = oneshot::channel();
        let request = Promotion { answer, accept_loss, asked_at: Instant::now(), ends: None };
        let _ = self.promotions.send(request).await;
        answered.await.unwrap_or_else(|_| {
            Err(self.alarm().unwrap_or_else(|| "the node is shutting down".into()))
        })
    }

    /// The answer to an operator's request, once there is one.
    pub(crate) async fn try_promotion(
        &self,
        round: &Result<Round, Fault>,
        request: &mut Promotion,
    ) -> Option<Result<(), String>> {
        if self.ledger.leads() {
            return Some(Ok(()));
        } else if let Err(error) = self.ledger.check_signing_key() {
            return Some(Err(format!(
                "this follower cannot sign, so it cannot lead; start it with --signing-key ({error})"
            )));
        } else if !self.roster.lock().is_lease_over() {
            let is_alive = request.asked_at.elapsed() > LEASE_WAIT
                && self.status().0.is_some_and(|own| own.leader.is_some());
            return is_alive.then(|| Err("the leader is alive; stop it first".into()));
        }
        let fault = match round {
            Ok(Round::Behind | Round::Leads) => return None,
            Ok(Round::Waiting) => "it is another member's turn to lead".to_owned(),
            // What the stream holds was acknowledged, and is not given up over a passing fault.
            Err(fault) if is_fork(fault) || self.replicates() && !fault.is::<Unfilled>() => {
                fault.to_string()
            }
            Ok(Round::Hindered) | Err(_) => match self.force(request).await {
                Ok(answer) => return Some(answer),
                Err(fault) => fault.to_string(),
            },
        };
        (request.asked_at.elapsed() > PATIENCE).then_some(Err(fault))
    }

    /// Leads with what this member has. The inner error is a refusal. It goes on only if the streams
    /// end where they did before the member last read them: anything later may be a new leader's.
    async fn force(&self, request: &mut Promotion) -> Result<Result<(), String>, Fault> {
        if let Some(erasure) = self.ledger.awaited_erasure()? {
            return Ok(Err(format!(
                "this follower has not caught up with entry {erasure}, an erasure that its entries cite, so its history would not verify"
            )));
        }
        let streams = async {
            let commits = self.commits.end().await?;
            let events = Events::open(&self.broker).await?;
            Ok::<_, Fault>((commits, events.end().await?, events))
        };
        let streams = match streams.await {
            Err(fault) if self.replicates() => return Err(fault),
            streams => streams.ok(),
        };
        let streamed = streams.as_ref().map_or(Seq(0), |(commits, relayed, _)| {
            commits.label().map_or(Seq(0), |last| last.tip).max(relayed.seq())
        });
        if let Some(loss) = self.loss(streamed)?.filter(|_| !request.accept_loss) {
            return Ok(Err(format!(
                "{loss}. To lead without them, run `deedlog promote --accept-loss`"
            )));
        }
        let mut end = End::default();
        if let Some((commits, relayed, events)) = streams {
            let ends = Some((commits.sequence, relayed.sequence));
            if std::mem::replace(&mut request.ends, ends) != ends {
                return Err("another member is writing to the stream".into());
            }
            end = commits;
            if end.label().is_some_and(|last| !last.is_in(&self.ledger)) {
                self.commits.purge_before(end.sequence + 1).await?;
                end.last = None;
            }
            events.delete_lost(&self.ledger.synced_reader(), relayed.sequence).await?;
        }
        self.roster.lock().saved.forget_erasures_after(self.ledger.reader().head());
        if self.replicates() {
            self.claim(end, Why::Promoted).await?;
        } else {
            self.begin_term(Why::Promoted, false).await?;
            self.take_lead().await?;
        }
        self.roster.lock().forget_absent();
        Ok(Ok(()))
    }

    /// The acknowledged entries that this member lacks, or may lack. The streams know of those
    /// through entry `streamed`.
    fn loss(&self, streamed: Seq) -> Result<Option<String>, Fault> {
        let own = self.beat()?;
        let last_leader = terms::term(&self.ledger)?.map(|(_, term)| term.member);
        let roster = self.roster.lock();
        let others = roster.peers.values().map(|peer| &peer.beat);
        let ahead = others.filter(|beat| beat.is_ahead_of(&own)).map(|beat| beat.size);
        let known = ahead.fold(streamed, Seq::max);
        let doubt = match roster.has_resigned(&own) {
            true => None,
            false => roster.compare_heads(&own, last_leader.as_ref()).err(),
        };
        let first = own.reach.next();
        let lost = format!("entries {first} to {known} were acknowledged, and would be lost");
        Ok(match (known >= first, doubt) {
            (false, None) => None,
            (true, None) => Some(lost),
            (true, Some(why)) => Some(format!("{lost}, and later ones might be: {why}")),
            (false, Some(why)) => {
                Some(format!("acknowledged entries from {first} on might be lost: {why}"))
            }
        })
    }
}
