//! Commits a leader's entries by putting them in JetStream: their content first, and then themselves.

use std::sync::Arc;

use deedlog_chain::Seq;

use crate::Member;
use crate::contents::Contents;
use deedlog_nats::broker::Fault;
use deedlog_nats::events::{Events, Tail, WINDOW};
use deedlog_nats::subjects::{EPOCH_HEADER, REFILL_HEADER};

/// So that a page takes well under a lease.
const WINDOWS_PER_PAGE: usize = 128;

pub(crate) struct Replicator<'a> {
    member: &'a Member,
    events: &'a Events,
    contents: Contents,
    pub(crate) tail: Tail,
    epoch: u64,
    /// Until the stream has this entry, it may lack some that were acknowledged.
    pub(crate) refill_to: Seq,
}

impl<'a> Replicator<'a> {
    pub(crate) async fn open(
        member: &'a Member,
        events: &'a Events,
        tail: Tail,
        epoch: u64,
        refill_to: Seq,
    ) -> Result<Self, Fault> {
        let contents = Contents::open(&member.broker, &events.context).await?;
        Ok(Self { member, events, contents, tail, epoch, refill_to })
    }

    /// Publishes the next synced entries, and commits the batches that they complete.
    pub(crate) async fn publish_page(&mut self) -> Result<(), Fault> {
        let erasure = Arc::clone(&self.member.erasure);
        let next = self.tail.seq.next();
        let window = self.events.fenced_window();
        let limit = WINDOW.min(window * WINDOWS_PER_PAGE);
        let page =
            tokio::task::spawn_blocking(move || erasure.page_to_replicate(next, limit)).await??;
        if page.is_empty() {
            return Err(format!("there is no entry {next} to publish").into());
        }
        let mut headers = self.contents.store(self.epoch, &page).await?;
        for (headers, stored) in headers.iter_mut().zip(&page) {
            headers.insert(EPOCH_HEADER, self.epoch.to_string());
            if stored.record.seq < self.refill_to {
                headers.insert(REFILL_HEADER, self.refill_to.to_string());
            }
        }
        let mut messages: Vec<_> = headers.into_iter().zip(page).collect();
        while !messages.is_empty() {
            let sent: Vec<_> = messages.drain(..window.min(messages.len())).collect();
            let completed = sent.iter().rfind(|(_, stored)| stored.ends_batch);
            let completed = completed.map(|(_, stored)| stored.record.seq);
            self.events.send(sent, &mut self.tail).await?.stored().await?;
            if let Some(seq) = completed {
                self.member.ledger.commit_to(seq);
            }
        }
        Ok(())
    }
}
