//! The stream of content, which only members may read. An entry's salt and content are stored here,
//! in chunks, before the entry is published with their sequences.

use std::collections::VecDeque;
use std::fmt;
use std::str::FromStr;
use std::time::{Duration, Instant};

use async_nats::HeaderMap;
use async_nats::jetstream::Context;
use async_nats::jetstream::stream::{Config, Stream};
use bytes::{Bytes, BytesMut};
use deedlog_chain::{Content, Hash, Salt, Seq};
use deedlog_store::Stored;

use crate::cursor::{Cursor, Delivered};
use deedlog_nats::broker::{Broker, Fault};
use deedlog_nats::events::{Label, found};
use deedlog_nats::subjects::{CONTENT_HEADER, Subjects};

const MAX_CHUNK_BYTES: usize = 512 * 1024;
/// What a chunk leaves of the broker's message limit, for its headers.
const HEADER_BYTES: usize = 512;
const ENTRIES_PER_SHELF: u64 = 1024;
const REOPEN_AFTER: Duration = Duration::from_secs(1);

/// The end of a content subject. Erasure looks through a few shelves rather than the whole stream.
#[derive(Clone, Copy)]
pub(crate) struct ContentLocation {
    /// The last epoch that the publisher had committed.
    pub(crate) epoch: u64,
    index: u64,
}

impl ContentLocation {
    /// The first and the last seq that it is for.
    pub(crate) fn span(self) -> (Seq, Seq) {
        let first = self.index.saturating_mul(ENTRIES_PER_SHELF);
        (Seq(first), Seq(first.saturating_add(ENTRIES_PER_SHELF - 1)))
    }
}

impl fmt::Display for ContentLocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.epoch, self.index)
    }
}

impl FromStr for ContentLocation {
    type Err = std::num::ParseIntError;

    /// Reads a whole subject.
    fn from_str(subject: &str) -> Result<Self, Self::Err> {
        let mut tokens = subject.rsplit('.');
        let mut number = || tokens.next().unwrap_or_default().parse();
        let index = number()?;
        let epoch = number()?;
        Ok(Self { epoch, index })
    }
}

pub(crate) struct Contents {
    pub(crate) context: Context,
    pub(crate) stream: Stream,
    pub(crate) subjects: Subjects,
    cursor: Option<Cursor>,
    opened: Option<Instant>,
    ahead: VecDeque<Delivered>,
}

impl Contents {
    pub(crate) async fn open(broker: &Broker, context: &Context) -> Result<Self, Fault> {
        let subjects = broker.subjects();
        let config = Config {
            name: subjects.content_stream(),
            subjects: vec![subjects.content(">")],
            ..Config::default()
        };
        let stream = broker.stream(context, config).await?;
        Ok(Self {
            context: context.clone(),
            stream,
            subjects,
            cursor: None,
            opened: None,
            ahead: VecDeque::new(),
        })
    }

    pub(crate) fn chunk_bytes(&self) -> usize {
        let limit = self.context.client().server_info().max_payload;
        limit.saturating_sub(HEADER_BYTES).clamp(HEADER_BYTES, MAX_CHUNK_BYTES)
    }

    /// Stores the content of each entry, and gives the headers for the entry's own message.
    pub(crate) async fn store(&self, epoch: u64, page: &[Stored]) -> Result<Vec<HeaderMap>, Fault> {
        let chunk_bytes = self.chunk_bytes();
        let mut sent = Vec::with_capacity(page.len());
        for stored in page {
            let headers = Label::headers(stored);
            let mut acks = Vec::new();
            if let Content::Present { salt, bytes } = &stored.content {
                let location =
                    ContentLocation { epoch, index: stored.record.seq.0 / ENTRIES_PER_SHELF };
                let salted = Bytes::from([&salt[..], bytes].concat());
                for chunk in salted.chunks(chunk_bytes) {
                    let subject = self.subjects.content(location);
                    let chunk = salted.slice_ref(chunk);
                    acks.push(
                        self.context.publish_with_headers(subject, headers.clone(), chunk).await?,
                    );
                }
            }
            sent.push((headers, acks));
        }
        let mut labelled = Vec::with_capacity(sent.len());
        for (mut headers, acks) in sent {
            let mut sequences = Vec::new();
            for ack in acks {
                sequences.push(ack.await?.sequence.to_string());
            }
            if !sequences.is_empty() {
                headers.insert(CONTENT_HEADER, sequences.join(","));
            }
            labelled.push(headers);
        }
        Ok(labelled)
    }

    /// The content of the entry with this hash, unless a chunk is gone. With `read_ahead`, what
    /// follows it is fetched too, for the next entries.
    pub(crate) async fn load(
        &mut self,
        hash: Hash,
        chunks: &[u64],
        read_ahead: bool,
    ) -> Result<Option<Content>, Fault> {
        let mut salted = BytesMut::new();
        for &sequence in chunks {
            let chunk = match self.take(sequence, read_ahead).await {
                Some(chunk) => Some(chunk),
                None => self.read(sequence).await?,
            };
            // After a wipe, the sequence is another entry's.
            match chunk.filter(|chunk| Label::of(sequence, &chunk.headers).hash == hash) {
                Some(chunk) => salted.extend_from_slice(&chunk.payload),
                None => return Ok(None),
            }
        }
        let salted = salted.freeze();
        let present =
            |salt: &Salt| Content::Present { salt: *salt, bytes: salted.slice(salt.len()..) };
        Ok(salted.first_chunk().map(present))
    }

    async fn read(&mut self, sequence: u64) -> Result<Option<Delivered>, Fault> {
        // As in `Events::end`, no message is asked of a stream that may still be in the making.
        if self.stream.cached_info().state.messages == 0
            && self.stream.info().await?.state.messages == 0
        {
            return Ok(None);
        }
        Ok(found(self.stream.get_raw_message(sequence).await)?.map(Delivered::from))
    }

    /// Reading ahead only saves round trips, so a fault in it is left for the plain read to meet.
    async fn take(&mut self, sequence: u64, read_ahead: bool) -> Option<Delivered> {
        loop {
            while self.ahead.pop_front_if(|chunk| chunk.sequence < sequence).is_some() {}
            if !self.ahead.is_empty() {
                return self.ahead.pop_front_if(|chunk| chunk.sequence == sequence);
            }
            let mut cursor =
                match self.cursor.take().filter(|cursor| cursor.is_about_to_give(sequence)) {
                    Some(cursor) => cursor,
                    None if read_ahead
                        && self.opened.is_none_or(|at| at.elapsed() > REOPEN_AFTER) =>
                    {
                        let opened = Cursor::open(&self.context, &self.stream, sequence).await;
                        self.opened = Some(Instant::now());
                        opened.ok()?
                    }
                    None => return None,
                };
            self.ahead = cursor.page().await.ok().filter(|page| !page.is_empty())?.into();
            self.cursor = Some(cursor);
        }
    }
}
