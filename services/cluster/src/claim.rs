//! How a follower becomes the leader.

use deedlog_chain::Seq;
use deedlog_events::leader::Leader;
use deedlog_nats::broker::Fault;
use deedlog_nats::events::Events;

use crate::beat::Heartbeat;
use crate::commits::End;
use crate::replicator::Replicator;
use crate::roster::Roster;
use crate::{Member, terms};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Why {
    /// It is known to hold all that was acknowledged.
    Elected,
    /// An operator said so, and entries may have been lost.
    Promoted,
}

impl Member {
    /// Whether a follower that has read the stream to `end` may claim the lead, going by what it had
    /// `heard` before that. If not, it says why, unless it is only another's time to lead.
    pub(crate) fn may_claim(
        &self,
        heard: &Roster,
        own: &Heartbeat,
        end: &End,
    ) -> Result<Result<(), Option<String>>, Fault> {
        let term = terms::term(&self.ledger)?.map(|(_, term)| term);
        let is_due = |roster: &Roster| {
            let led_last = is_incumbent(roster, term.as_ref());
            roster.has_listened()
                && roster.leader(own).is_none()
                && (led_last || roster.is_turn_of(own))
        };
        if !is_due(heard) || !is_due(&self.roster.lock()) {
            return Ok(Err(None));
        }
        let is_automatic = self.replicates()
            && (is_incumbent(heard, term.as_ref())
                || term.as_ref().is_some_and(|term| term.replicated));
        let is_whole =
            end.label().is_some_and(|last| last.tip >= own.size) && !heard.knows_of_more_than(own);
        let hindrance = if let Err(error) = self.ledger.check_signing_key() {
            format!("this member cannot lead: {error}")
        } else if !is_automatic {
            "`deedlog promote` makes a follower lead".into()
        } else if let Some(erasure) = self.ledger.awaited_erasure()? {
            format!("this member has not caught up with entry {erasure}")
        } else if !is_whole
            && let Err(why) = heard.compare_heads(own, term.as_ref().map(|term| &term.member))
        {
            format!(
                "the stream has lost entries, and {why}; `deedlog promote --accept-loss` goes on without them"
            )
        } else {
            return Ok(Ok(()));
        };
        Ok(Err(Some(format!("no leader is heard; {hindrance}"))))
    }

    /// Commits a new term behind `end`, and leads. It fails if another's message gets there first.
    pub(crate) async fn claim(&self, end: End, why: Why) -> Result<(), Fault> {
        if end.label().is_some_and(|last| !last.is_in(&self.ledger)) {
            return Err(self.foreign_commits());
        }
        let mut replicator = Replicator::resume(self, end, terms::reach(&self.ledger)?).await?;
        let begins_at = self.begin_term(why, true).await?;
        while self.ledger.reader().head() < begins_at {
            replicator.publish_group().await?;
        }
        self.take_lead().await
    }

    /// Leads again where appends are not replicated, if no other member has led since.
    pub(crate) async fn resume(&self) -> Result<(), Fault> {
        let term = terms::term(&self.ledger)?.map(|(_, term)| term);
        let own = self.beat()?;
        let roster = self.roster.lock().clone();
        if !is_incumbent(&roster, term.as_ref())
            || roster.saved.epoch > own.epoch
            || roster.leader(&own).is_some()
            || roster.present().any(|beat| beat.is_ahead_of(&own))
        {
            return Ok(());
        }
        let relayed = async { Events::open(&self.broker).await?.end().await };
        if let Some(last) = relayed.await.ok().and_then(|end| end.last)
            && !last.is_in(&self.ledger.synced_reader())
        {
            let seq = last.seq;
            return Err(format!(
                "no leader is heard; another has relayed entry {seq}, which this member lacks"
            )
            .into());
        }
        // Followers must learn that the stream no longer has all that is acknowledged.
        if self.ledger.is_replicating() {
            self.begin_term(Why::Elected, false).await?;
        }
        self.take_lead().await
    }

    pub(crate) async fn begin_term(&self, why: Why, replicated: bool) -> Result<Seq, Fault> {
        let own = self.beat()?;
        let roster = self.roster.lock().clone();
        let heard =
            roster.peers.values().map(|peer| peer.beat.epoch).fold(roster.saved.epoch, u64::max);
        let term = Leader {
            epoch: heard.max(own.epoch).saturating_add(1),
            member: own.member,
            replicated,
            promoted: why == Why::Promoted,
        };
        Ok(terms::claim(&self.ledger, &term, term.promoted).await?)
    }

    pub(crate) async fn take_lead(&self) -> Result<(), Fault> {
        let ledger = self.ledger.clone();
        self.begin_sweeping()?;
        tokio::task::spawn_blocking(move || ledger.lead()).await??;
        self.report(None);
        self.beat_now.notify_one();
        tracing::info!(epoch = self.beat()?.epoch, entries = %self.ledger.reader().head(), "leading");
        Ok(())
    }

    pub(crate) fn foreign_commits(&self) -> Fault {
        let name = &self.commits.name;
        format!("the stream {name} ends with an entry that is not this ledger's; delete it, or set another nats.ledger").into()
    }
}

/// Whether nobody has led since this member did, as far as its ledger says.
fn is_incumbent(roster: &Roster, term: Option<&Leader>) -> bool {
    term.map_or(!roster.saved.joined, |term| term.member == roster.saved.member)
}
