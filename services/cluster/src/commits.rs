//! The stream of commits, which only members may read. It is the fence: each message expects the
//! sequence of the one before, and only one is in flight, so no two leaders' messages interleave.

use std::time::{Duration, Instant};

use async_nats::header::NATS_EXPECTED_LAST_SEQUENCE;
use async_nats::jetstream::Context;
use async_nats::jetstream::context::PublishErrorKind;
use async_nats::jetstream::stream::{Config, Stream};
use bytes::Bytes;
use deedlog_chain::Seq;
use deedlog_nats::Links;
use deedlog_nats::broker::{Broker, Fault, find_stream};
use deedlog_nats::events::found;
use tokio::time::{sleep, timeout};

use crate::cursor::Cursor;
use crate::label::Label;

/// By this a publisher knows its own message, where the acknowledgement was lost.
const ATTEMPT_HEADER: &str = "Deedlog-Attempt";
/// What a message leaves of the broker's limit for its headers.
const HEADER_BYTES: usize = 512;
const MAX_PART_BYTES: usize = 1024 * 1024 - HEADER_BYTES;
/// With no acknowledgement after this, and a millisecond for each KiB, another server is tried.
const ACK_WAIT: Duration = Duration::from_millis(700);
const RESEND_PAUSE: Duration = Duration::from_millis(100);

/// What a message is for. It is the last word of its subject.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// New entries, or none, to show that the leader is there.
    Live,
    /// Entries that are committed, and that the stream has lost or is about to drop.
    Refill,
    Filler,
}

/// The end of the stream, as it was read.
#[derive(Clone, Copy, Default)]
pub(crate) struct End {
    /// The last sequence given out.
    pub(crate) sequence: u64,
    /// The last message that is no stray, with its sequence.
    pub(crate) last: Option<(u64, Label)>,
}

impl End {
    pub(crate) fn label(&self) -> Option<Label> {
        self.last.map(|(_, label)| label)
    }

    pub(crate) fn lacks(&self, entry: Seq) -> bool {
        self.label().is_none_or(|last| last.tip < entry)
    }
}

pub(crate) struct Message {
    pub(crate) purpose: Purpose,
    pub(crate) label: Label,
    pub(crate) payload: Bytes,
}

#[derive(Debug, thiserror::Error)]
#[error("the stream of commits is not where it was")]
struct Moved;

pub(crate) struct Commits {
    broker: Broker,
    pub(crate) links: Links,
    pub(crate) name: String,
}

impl Commits {
    pub(crate) fn new(broker: &Broker) -> Self {
        let name = broker.subjects().stream_of("commits");
        Self { broker: broker.clone(), links: Links::new(broker.clone()), name }
    }

    pub(crate) fn subject(&self, purpose: Purpose) -> String {
        self.broker.subjects().subject(match purpose {
            Purpose::Live => "commits.live",
            Purpose::Refill => "commits.refill",
            Purpose::Filler => "commits.filler",
        })
    }

    /// Creates the stream where it is missing. The broker gets no bound for it, since only the
    /// leader knows which acknowledged entries are on no second member yet.
    pub(crate) async fn create(&self) -> Result<(), Fault> {
        let subjects = vec![self.broker.subjects().subject("commits.*")];
        let config = &Config { name: self.name.clone(), subjects, ..Config::default() };
        let create = |context| async move { self.broker.stream(&context, config.clone()).await };
        self.links.ask(create).await.map(drop)
    }

    /// A stream that is missing has the end of an empty one.
    pub(crate) async fn end(&self) -> Result<End, Fault> {
        let read = |context| async move {
            let Some(stream) = find_stream(&context, &self.name).await? else {
                return Ok(End::default());
            };
            let sequence = stream.cached_info().state.last_sequence;
            Ok(End { sequence, last: last_label(&stream, sequence).await? })
        };
        self.links.ask(read).await
    }

    /// Reads on from the last group that ends at or before entry `head`, unless there is no stream.
    pub(crate) async fn read_after(&self, head: Seq) -> Result<Option<Cursor>, Fault> {
        let Some((context, stream)) = self.find(&self.name).await? else { return Ok(None) };
        let state = &stream.cached_info().state;
        let mut from = state.first_sequence.max(1);
        let mut low = from;
        let mut high = state.last_sequence + 1;
        while low < high {
            let middle = low.midpoint(high);
            match last_label(&stream, middle).await? {
                Some((sequence, label)) if label.tip > head => high = sequence,
                Some((sequence, label)) => {
                    from = sequence.saturating_sub(label.part).max(1);
                    low = middle + 1;
                }
                None => low = middle + 1,
            }
        }
        Ok(Some(Cursor::open(&context, &stream, from, String::new()).await?))
    }

    pub(crate) async fn read_refills(&self) -> Result<Option<Cursor>, Fault> {
        let Some((context, stream)) = self.find(&self.name).await? else { return Ok(None) };
        Ok(Some(Cursor::open(&context, &stream, 1, self.subject(Purpose::Refill)).await?))
    }

    /// Any stream, with a connection that reaches it.
    pub(crate) async fn find(&self, name: &str) -> Result<Option<(Context, Stream)>, Fault> {
        let find = |context| async move {
            Ok(find_stream(&context, name).await?.map(|stream| (context, stream)))
        };
        self.links.ask(find).await
    }

    /// Removes the messages before `sequence`.
    pub(crate) async fn purge_before(&self, sequence: u64) -> Result<(), Fault> {
        let Some((_, stream)) = self.find(&self.name).await? else { return Ok(()) };
        // The broker takes no sequence at all to mean every message.
        if sequence > stream.cached_info().state.first_sequence.max(1) {
            stream.purge().sequence(sequence).await?;
        }
        Ok(())
    }

    /// The most that one message carries.
    pub(crate) async fn part_bytes(&self) -> Result<usize, Fault> {
        let ask = async |context: Context| Ok(context.client().server_info().max_payload);
        let limit = self.links.ask(ask).await?;
        Ok(limit.saturating_sub(HEADER_BYTES).clamp(HEADER_BYTES, MAX_PART_BYTES))
    }

    /// Stores a message right behind sequence `after`, and gives a time at which it was not yet
    /// stored. It tries every server for as long as `go_on` allows, which is told of each fault.
    pub(crate) async fn append(
        &self,
        after: u64,
        message: &Message,
        go_on: impl Fn(Option<&Fault>) -> Result<(), Fault>,
    ) -> Result<Instant, Fault> {
        let attempt = rand::random::<u64>().to_string();
        let first_sent = Instant::now();
        let mut last_fault = None;
        loop {
            go_on(last_fault.as_ref())?;
            let sent = Instant::now();
            let Err(fault) = self.publish(after, message, &attempt).await else { return Ok(sent) };
            let was_refused = fault.is::<Moved>();
            if !was_refused {
                self.links.move_on();
            }
            // It also finds a server that reaches the stream.
            match self.find(&self.name).await {
                Ok(None) => return Err(Moved.into()),
                Ok(Some((_, stream))) => {
                    let last = stream.cached_info().state.last_sequence;
                    if last > after {
                        match attempt_of(&stream, after + 1).await {
                            Ok(found) if found == attempt => return Ok(first_sent),
                            Ok(_) => return Err(Moved.into()),
                            Err(_) => {}
                        }
                    } else if last < after && was_refused {
                        return Err(Moved.into());
                    } else if !was_refused && sent.elapsed() > RESEND_PAUSE {
                        last_fault = Some(fault);
                        continue;
                    }
                }
                Err(_) => {}
            }
            last_fault = Some(fault);
            sleep(RESEND_PAUSE).await;
        }
    }

    async fn publish(&self, after: u64, message: &Message, attempt: &str) -> Result<(), Fault> {
        let mut headers = message.label.headers();
        headers.insert(NATS_EXPECTED_LAST_SEQUENCE, after.to_string());
        headers.insert(ATTEMPT_HEADER, attempt);
        let subject = self.subject(message.purpose);
        let stored = async {
            let context = self.links.preferred().await?;
            let ack = context.publish_with_headers(subject, headers, message.payload.clone());
            ack.await?.await.map(drop).map_err(|error| match error.kind() {
                PublishErrorKind::WrongLastSequence => Fault::from(Moved),
                _ => error.into(),
            })
        };
        let wait = ACK_WAIT + Duration::from_millis(message.payload.len() as u64 / 1024);
        timeout(wait, stored).await.map_err(|_| "it does not acknowledge")?
    }
}

/// The last message that is no stray, at or before `sequence`.
async fn last_label(stream: &Stream, sequence: u64) -> Result<Option<(u64, Label)>, Fault> {
    let state = &stream.cached_info().state;
    // Asked for a message of a stream that it is still creating, nats-server 2.9 crashes.
    if state.messages == 0 {
        return Ok(None);
    }
    for sequence in (state.first_sequence..=sequence).rev() {
        let message = found(stream.get_raw_message(sequence).await)?;
        if let Some(label) = message.and_then(|message| Label::of(&message.headers)) {
            return Ok(Some((sequence, label)));
        }
    }
    Ok(None)
}

async fn attempt_of(stream: &Stream, sequence: u64) -> Result<String, Fault> {
    let message = found(stream.get_raw_message(sequence).await)?;
    let attempt = message.and_then(|it| Some(it.headers.get(ATTEMPT_HEADER)?.to_string()));
    Ok(attempt.unwrap_or_default())
}
