//! How a follower becomes the leader.

use deedlog_chain::Seq;
use deedlog_events::leader::Leader;
use deedlog_nats::broker::Fault;
use deedlog_nats::events::{End, Events, Label};
use deedlog_store::Ledger;

use crate::cursor::{Cursor, delete};
use crate::replicator::Replicator;
use crate::roster::{Heartbeat, Roster};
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
        let is_automatic = self.replicated
            && (is_incumbent(heard, term.as_ref())
                || term.as_ref().is_some_and(|term| term.replicated));
        let is_whole = end.last.is_some_and(|last| last.seq >= own.size.max(last.refill_to))
            && !heard.knows_of_more_than(own);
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
                "the stream has lost entries, and {why}; `deedlog promote` goes on without them"
            )
        } else {
            return Ok(Ok(()));
        };
        Ok(Err(Some(format!("no leader is heard; {hindrance}"))))
    }

    /// Commits a new term behind `end`, and leads. It fails if another's message gets there first.
    /// `torn` says that the stream ends in the middle of a batch.
    pub(crate) async fn claim(
        &self,
        events: &Events,
        end: End,
        torn: bool,
        why: Why,
    ) -> Result<(), Fault> {
        let ledger = &self.ledger;
        let head = self.ledger.reader().head();
        let ends_in_ours = end.last.is_none_or(|last| last.is_in(&ledger.synced_reader()));
        if !ends_in_ours && !torn {
            return Err(events.foreign().into());
        }
        let tail = end.tail(if ends_in_ours { end.seq() } else { head });
        let refill_to = terms::reach(&self.ledger)?;
        let epoch = self.beat()?.epoch;
        let mut replicator = Replicator::open(self, events, tail, epoch, refill_to).await?;
        let begins_at = self.begin_term(why).await?;
        while self.ledger.reader().head() < begins_at {
            replicator.publish_page().await?;
        }
        self.take_lead().await?;
        if !ends_in_ours {
            let events = events.clone();
            let ledger = self.ledger.clone();
            tokio::spawn(async move {
                // Followers pass over them anyway.
                if let Err(fault) = delete_abandoned(&events, &ledger, head, end).await {
                    tracing::warn!(%fault, "the last leader's unfinished batch stays in the stream");
                }
            });
        }
        Ok(())
    }

    /// Leads on an operator's word, with what this member has. The inner error is a refusal.
    /// It goes on only if the stream still ends at `known_end`, as it did before the member last read
    /// it: anything later may be a new leader's.
    pub(crate) async fn force(
        &self,
        known_end: &mut Option<u64>,
    ) -> Result<Result<(), String>, Fault> {
        if let Some(erasure) = self.ledger.awaited_erasure()? {
            return Ok(Err(format!(
                "this follower has not caught up with entry {erasure}, an erasure that its entries cite, so its history would not verify"
            )));
        }
        let cleared = async {
            let events = Events::open(&self.broker).await?;
            let end = events.end().await?;
            if known_end.replace(end.sequence) != Some(end.sequence) {
                return Ok(None);
            }
            delete_abandoned(&events, &self.ledger, self.ledger.reader().head(), end).await?;
            Ok::<_, Fault>(Some((End { last: events.end().await?.last, ..end }, events)))
        };
        match cleared.await {
            Ok(None) => return Err("another member is writing to the stream".into()),
            Ok(Some((end, events))) if self.replicated => {
                self.claim(&events, end, false, Why::Promoted).await?
            }
            Err(fault) if self.replicated => return Err(fault),
            // The relay says what is wrong with the stream, and appends do not wait for it.
            _ => {
                self.begin_term(Why::Promoted).await?;
                self.take_lead().await?;
            }
        }
        self.roster.lock().forget_absent();
        Ok(Ok(()))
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
        // Followers must learn that the stream no longer has all that is acknowledged.
        if term.is_some_and(|term| term.replicated) {
            self.begin_term(Why::Elected).await?;
        }
        self.take_lead().await
    }

    async fn begin_term(&self, why: Why) -> Result<Seq, Fault> {
        let own = self.beat()?;
        let roster = self.roster.lock().clone();
        let heard =
            roster.peers.values().map(|peer| peer.beat.epoch).fold(roster.saved.epoch, u64::max);
        let term = Leader {
            epoch: heard.max(own.epoch).saturating_add(1),
            member: own.member,
            replicated: self.replicated,
            promoted: why == Why::Promoted,
        };
        Ok(terms::claim(&self.ledger, &term, term.promoted).await?)
    }

    async fn take_lead(&self) -> Result<(), Fault> {
        let ledger = self.ledger.clone();
        let swept = self.roster.lock().saved.swept;
        self.erasure.copies_erased_through(self.replicated.then_some(swept));
        tokio::task::spawn_blocking(move || ledger.lead()).await??;
        self.report(None);
        tracing::info!(epoch = self.beat()?.epoch, entries = %self.ledger.reader().head(), "leading");
        Ok(())
    }
}

/// Whether nobody has led since this member did, as far as its ledger says.
fn is_incumbent(roster: &Roster, term: Option<&Leader>) -> bool {
    term.map_or(!roster.saved.joined, |term| term.member == roster.saved.member)
}

/// Deletes the messages after entry `head` and up to `end` whose entries the ledger does not hold.
async fn delete_abandoned(
    events: &Events,
    ledger: &Ledger,
    head: Seq,
    end: End,
) -> Result<(), Fault> {
    let ledger = ledger.synced_reader();
    let Some(last) = end.last.filter(|last| !last.is_in(&ledger)) else { return Ok(()) };
    let mut cursor =
        Cursor::open(&events.context, &events.stream, events.seek(head).await?).await?;
    let mut abandoned = Vec::new();
    while cursor.read_to < last.sequence {
        let page = cursor.page().await?;
        if page.is_empty() {
            return Err("the stream does not deliver".into());
        }
        let labels = page.iter().map(|message| Label::of(message.sequence, &message.headers));
        let strays =
            labels.filter(|label| label.sequence <= last.sequence && !label.is_in(&ledger));
        abandoned.extend(strays.map(|label| label.sequence));
    }
    tracing::warn!(
        messages = abandoned.len(),
        "deleting from the stream what the last leader left behind"
    );
    delete(&events.stream, abandoned).await
}
