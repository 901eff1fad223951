//! Copies the stream into the ledger, a whole batch at a time.

use async_nats::HeaderMap;
use deedlog_chain::kinds::Erased;
use deedlog_chain::{Content, Seq, SeqSet, facts};
use deedlog_proto as proto;
use deedlog_store::{CopyError, Stored};
use prost::Message;

use crate::Member;
use crate::contents::Contents;
use crate::cursor::{Cursor, Delivered};
use crate::fill::{Lacking, stored};
use deedlog_nats::broker::Fault;
use deedlog_nats::events::{End, Events, Label};
use deedlog_nats::subjects::CONTENT_HEADER;

/// About how much content is gathered before it is written.
const WRITE_BYTES: usize = 8 * 1024 * 1024;
/// A page of more entries than this has its content read ahead.
const READ_AHEAD_FROM: usize = 8;
/// How many empty pages in a row, short of the stream's end, show that the cursor is stuck.
const MAX_STALLS: u32 = 4;

/// An entry without its content, and where its chunks stand.
struct Published {
    stored: Stored,
    chunks: Vec<u64>,
}

pub(crate) struct Follower<'a> {
    member: &'a Member,
    pub(crate) events: Events,
    contents: Contents,
    cursor: Cursor,
    stalls: u32,
    /// The entries read since the last batch ended.
    batch: Vec<Published>,
    /// Whole batches that are ready to be written, and the size of their content.
    ready: (Vec<Stored>, usize),
    /// Erasures that lie ahead in the stream, and the sequence of the last one.
    erasures: (Vec<(Seq, SeqSet)>, u64),
}

impl<'a> Follower<'a> {
    /// Starts at the ledger's last entry, so that a stream of another history is noticed.
    pub(crate) async fn open(member: &'a Member) -> Result<Self, Fault> {
        let events = Events::open(&member.broker).await?;
        let from = events.seek(member.ledger.reader().head()).await?;
        Ok(Self {
            member,
            contents: Contents::open(&member.broker, &events.context).await?,
            cursor: Cursor::open(&events.context, &events.stream, from).await?,
            events,
            stalls: 0,
            batch: Vec::new(),
            ready: (Vec::new(), 0),
            erasures: (Vec::new(), from),
        })
    }

    /// Applies the next page. Where the stream has no more, it gives the end that it has read to.
    pub(crate) async fn step(&mut self) -> Result<Option<End>, Fault> {
        let page = self.cursor.page().await?;
        if page.is_empty() {
            return self.check_end().await;
        }
        self.stalls = 0;
        let applied = self.apply(page).await;
        // What came before a fault is good.
        self.write().await.and(applied).map(|()| None)
    }

    /// Whether the last that it read is a batch without its end.
    pub(crate) fn is_in_batch(&self) -> bool {
        !self.batch.is_empty()
    }

    async fn check_end(&mut self) -> Result<Option<End>, Fault> {
        let end = self.events.end().await?;
        let read_to = self.cursor.read_to;
        if end.sequence < read_to {
            return Err("the stream was wiped or rolled back".into());
        } else if end.last.is_none_or(|last| last.sequence <= read_to) {
            return Ok(Some(end));
        }
        self.stalls += 1;
        if self.stalls < MAX_STALLS { Ok(None) } else { Err("the stream does not deliver".into()) }
    }

    async fn apply(&mut self, page: Vec<Delivered>) -> Result<(), Fault> {
        let read_ahead = page.len() > READ_AHEAD_FROM;
        for message in page {
            if Label::of(message.sequence, &message.headers).is_stray() {
                continue;
            } else if message.headers.get(deedlog_nats::subjects::REFILL_HEADER).is_some() {
                self.member.roster.lock().renew_lease();
            }
            let next = published(&message)?;
            // A leader that fell in the middle of a batch is followed by an earlier seq.
            if self
                .batch
                .last()
                .is_some_and(|last| last.stored.record.seq.next() != next.stored.record.seq)
            {
                self.batch.clear();
            }
            let ends_batch = next.stored.ends_batch;
            self.batch.push(next);
            if ends_batch {
                let batch = std::mem::take(&mut self.batch);
                self.take_batch(batch, read_ahead).await?;
            }
        }
        Ok(())
    }

    async fn take_batch(
        &mut self,
        mut batch: Vec<Published>,
        read_ahead: bool,
    ) -> Result<(), Fault> {
        let follows_ready = |first: &Published| {
            self.ready
                .0
                .last()
                .is_some_and(|last| last.record.seq.next() == first.stored.record.seq)
        };
        if !batch.first().is_some_and(follows_ready) {
            self.write().await?;
            if !self.is_next(&batch).await? {
                return Ok(());
            }
        }
        for index in 0..batch.len() {
            let Some(content) = self.content_of(&batch[index], read_ahead).await? else {
                let wanted = batch[index].stored.record.seq;
                let last = batch[batch.len() - 1].stored.record.seq;
                self.write().await?;
                return self.member.fill(last, Lacking::Content(wanted)).await;
            };
            self.ready.1 += content.bytes().map_or(0, |bytes| bytes.len());
            batch[index].stored.entry.content = content;
        }
        self.ready.0.extend(batch.into_iter().map(|published| published.stored));
        if self.ready.1 >= WRITE_BYTES { self.write().await } else { Ok(()) }
    }

    /// Whether the batch is the next that the ledger lacks. One that it holds is compared and
    /// committed, and a gap before one is filled.
    async fn is_next(&self, batch: &[Published]) -> Result<bool, Fault> {
        let ledger = &self.member.ledger;
        let (Some(Published { stored: first, .. }), Some(Published { stored: last, .. })) =
            (batch.first(), batch.last())
        else {
            return Ok(false);
        };
        if first.record.seq > ledger.reader().head().next() {
            self.member
                .fill(first.record.seq.previous(), Lacking::Entry(ledger.reader().head().next()))
                .await?;
        }
        if ledger.synced_reader().hash(last.record.seq).is_ok_and(|hash| hash == last.hash) {
            ledger.commit_to(last.record.seq);
            return Ok(false);
        }
        let head = ledger.reader().head();
        if first.record.seq <= head {
            return Err(CopyError::fork(
                last.record.seq.min(head),
                "the stream holds another in its place",
            )
            .into());
        }
        let before = if head > Seq(0) { ledger.reader().hash(head)? } else { ledger.genesis() };
        first
            .check_link(head.next(), &before)
            .map_err(|error| CopyError::fork(head.next(), error))?;
        Ok(true)
    }

    async fn content_of(
        &mut self,
        entry: &Published,
        read_ahead: bool,
    ) -> Result<Option<Content>, Fault> {
        let Published { stored, chunks } = entry;
        if stored.record.commitment.is_none() {
            return Ok(Some(Content::Absent));
        } else if chunks.is_empty() {
            return Ok(None);
        } else if let Some(erased) = self.erased(stored.record.seq) {
            return Ok(Some(erased));
        } else if let Some(content) = self.contents.load(stored.hash, chunks, read_ahead).await? {
            return Ok(Some(content));
        }
        self.look_for_erasures().await?;
        Ok(self.erased(stored.record.seq))
    }

    fn erased(&self, seq: Seq) -> Option<Content> {
        let naming = self.erasures.0.iter().find(|(by, seqs)| *by > seq && seqs.contains(seq));
        naming.map(|(by, _)| Content::Erased { by: *by })
    }

    async fn look_for_erasures(&mut self) -> Result<(), Fault> {
        let subject = self.events.subjects.event(Erased::KIND);
        let head = self.member.ledger.reader().head();
        self.erasures.0.retain(|(by, _)| *by > head);
        while let Some(message) = self.events.next(subject.clone(), self.erasures.1 + 1).await? {
            self.erasures.1 = message.sequence;
            let record = published(&message.into())?.stored.entry.record;
            self.erasures.0.push((record.seq, facts::decode::<Erased>(&record.facts)?.seqs));
        }
        Ok(())
    }

    async fn write(&mut self) -> Result<(), Fault> {
        let (entries, _) = std::mem::take(&mut self.ready);
        self.member.copy(&entries).await
    }
}

fn published(message: &Delivered) -> Result<Published, CopyError> {
    let entry = proto::Entry::decode(message.payload.clone()).map_err(Fault::from).and_then(stored);
    let stored = entry.map_err(|error| {
        let seq = Label::of(message.sequence, &message.headers).seq;
        CopyError::fork(
            seq,
            format!("message {} of the stream is no entry: {error}", message.sequence),
        )
    })?;
    Ok(Published { stored, chunks: chunks(&message.headers) })
}

fn chunks(headers: &HeaderMap) -> Vec<u64> {
    let listed = headers.get(CONTENT_HEADER).map(|value| value.as_str()).unwrap_or_default();
    listed.split(',').filter_map(|sequence| sequence.parse().ok()).collect()
}
