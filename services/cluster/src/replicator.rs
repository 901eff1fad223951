//! Commits a leader's entries by putting them in the stream of commits, a group at a time.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use deedlog_chain::Seq;
use deedlog_nats::broker::Fault;
use deedlog_store::Link;
use tokio::sync::Mutex;

use crate::commits::{End, Message, Purpose};
use crate::label::{Label, hash_at};
use crate::{Member, group};

/// Longer than JetStream takes to elect, so that a leader outlasts the loss of a broker.
pub(crate) const GIVE_UP_AFTER: Duration = Duration::from_secs(15);
/// A group ends with the batch that takes it past this.
const GROUP_BYTES: usize = 512 * 1024;
const PAGE_ENTRIES: usize = 256;

pub(crate) struct Replicator<'a> {
    member: &'a Member,
    /// That of the stream's last message.
    pub(crate) sequence: u64,
    pub(crate) label: Label,
    pub(crate) part_bytes: usize,
}

impl<'a> Replicator<'a> {
    /// Goes on behind `end`, which must be empty or of this ledger. Where the stream lacks entries
    /// that are committed, it is first given all through `reach` that no second member has.
    pub(crate) async fn resume(member: &'a Member, end: End, reach: Seq) -> Result<Self, Fault> {
        let ledger = &member.ledger;
        let whole = end.label().filter(|it| it.tip >= ledger.reader().head() && !it.refilling);
        let Some(label) = whole else {
            let reach = end.label().map_or(reach, |label| label.tip.max(reach));
            let mut replicator = Self::announce(member, end, reach).await?;
            ledger.commit_to(reach);
            let mut refilled = replicator.label.copied;
            while refilled < reach {
                refilled = replicator.refill(refilled.next(), reach).await?;
            }
            replicator.label.refilling = false;
            return Ok(replicator);
        };
        ledger.commit_to(label.tip);
        let part_bytes = member.commits.part_bytes().await?;
        Ok(Self { member, sequence: end.sequence, label, part_bytes })
    }

    /// Tells the stream that the ledger reaches to `tip`, and that it does not hold all of that.
    pub(crate) async fn announce(member: &'a Member, end: End, tip: Seq) -> Result<Self, Fault> {
        member.commits.create().await?;
        let hash = hash_at(&member.ledger, tip)?;
        let copied = end.label().map_or(Seq(0), |label| label.copied);
        let label = Label { tip, hash, copied, refilling: true, part: 0, parts: 0 };
        let part_bytes = member.commits.part_bytes().await?;
        let mut replicator = Self { member, sequence: end.sequence, label, part_bytes };
        replicator.note_copies();
        replicator.publish_no_entries(Purpose::Live, Bytes::new()).await?;
        Ok(replicator)
    }

    /// Learns from the heartbeats how much a second member that can lead holds.
    pub(crate) fn note_copies(&mut self) {
        let copied = self.member.second_copy().unwrap_or_default();
        self.label.copied = self.label.copied.max(copied.min(self.label.tip));
    }

    /// Publishes the batches that wait, and commits them once they are synced here too.
    pub(crate) async fn publish_group(&mut self) -> Result<(), Fault> {
        let ledger = &self.member.ledger;
        let next = self.label.tip.next();
        let mut links = ledger.uncommitted(next, GROUP_BYTES);
        if links.is_empty() {
            links = self.read_batches(next, ledger.marks().synced).await?;
        }
        let hash = links.last().ok_or_else(|| format!("there is no entry {next} to publish"))?.hash;
        let tip = Seq(self.label.tip.0 + links.len() as u64);
        self.publish_parts(Purpose::Live, links, Label { tip, hash, ..self.label }).await?;
        if !ledger.synced_reader().wait_for(tip).await {
            return Err("the ledger is closed".into());
        }
        ledger.commit_to(tip);
        Ok(())
    }

    /// Publishes one group of committed entries again, and gives its last.
    async fn refill(&mut self, from: Seq, through: Seq) -> Result<Seq, Fault> {
        let links = self.read_batches(from, through).await?;
        let last = Seq(from.previous().0 + links.len() as u64);
        self.publish_parts(Purpose::Refill, links, self.label).await?;
        Ok(last)
    }

    pub(crate) async fn publish_no_entries(
        &mut self,
        purpose: Purpose,
        payload: Bytes,
    ) -> Result<(), Fault> {
        let label = Label { part: 0, parts: 0, ..self.label };
        self.publish(Message { purpose, label, payload }).await
    }

    /// Only the last part has the label `after`, so a group that is cut short moves no tip.
    async fn publish_parts(
        &mut self,
        purpose: Purpose,
        links: Vec<Link>,
        after: Label,
    ) -> Result<(), Fault> {
        let packed = group::pack(links);
        let parts = packed.len().div_ceil(self.part_bytes) as u64;
        for (payload, part) in packed.chunks(self.part_bytes).zip(0..) {
            let standing = if part + 1 == parts { after } else { self.label };
            let label = Label { part, parts, ..standing };
            self.publish(Message { purpose, label, payload: packed.slice_ref(payload) }).await?;
        }
        self.label = after;
        Ok(())
    }

    async fn publish(&mut self, message: Message) -> Result<(), Fault> {
        let member = self.member;
        let began = Instant::now();
        let go_on = |fault: Option<&Fault>| match fault {
            // After a pause the stream may be another, and have this sequence by chance.
            _ if member.has_outlived_lease() => Err("its lease has ended".into()),
            Some(fault) if began.elapsed() > GIVE_UP_AFTER => Err(fault.to_string().into()),
            Some(fault) => {
                member.report(Some(format!("appends wait for JetStream: {fault}")));
                Ok(())
            }
            None => Ok(()),
        };
        let stored_after = member.commits.append(self.sequence, &message, go_on).await?;
        self.sequence += 1;
        member.roster.lock().confirmed_at = Some(stored_after);
        member.report(None);
        Ok(())
    }

    /// Whole batches from the disk, of which entry `through` ends one.
    async fn read_batches(&self, from: Seq, through: Seq) -> Result<Vec<Link>, Fault> {
        let erasure = Arc::clone(&self.member.erasure);
        let read = move || {
            let mut links: Vec<Link> = Vec::new();
            let mut bytes = 0;
            let mut next = from;
            while next <= through {
                let page = erasure.page_to_replicate(next, PAGE_ENTRIES)?;
                if page.is_empty() {
                    return Err(format!("there is no entry {next} to publish").into());
                }
                for link in page.into_iter().map(Link::from) {
                    bytes += link.size_bytes();
                    let is_last = next == through || link.ends_batch && bytes >= GROUP_BYTES;
                    links.push(link);
                    if is_last {
                        return Ok(links);
                    }
                    next = next.next();
                }
            }
            Ok::<_, Fault>(links)
        };
        tokio::task::spawn_blocking(read).await?
    }
}

/// Publishes the entries after `after` and through `through` again. Live groups go in between.
pub(crate) async fn refill_in_turns(
    replicator: &Mutex<Replicator<'_>>,
    mut after: Seq,
    through: Seq,
) -> Result<(), Fault> {
    while after < through {
        after = replicator.lock().await.refill(after.next(), through).await?;
    }
    Ok(())
}
