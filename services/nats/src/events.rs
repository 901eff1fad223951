//! The stream of a ledger's entries: where it ends, and adding to it in order and once.

use std::str::FromStr;
use std::time::Duration;

use async_nats::HeaderMap;
use async_nats::header::{
    NATS_EXPECTED_LAST_MESSAGE_ID, NATS_EXPECTED_LAST_SEQUENCE, NATS_MESSAGE_ID,
};
use async_nats::jetstream::Context;
use async_nats::jetstream::context::PublishAckFuture;
use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::{Config, RawMessageError, RawMessageErrorKind, Stream};
use deedlog_chain::{Content, Hash, Seq};
use deedlog_store::{Reader, Stored};
use prost::Message;

use crate::broker::{Broker, Fault};
use crate::subjects::{BATCH_END_HEADER, HASH_HEADER, SEQ_HEADER, Subjects};

/// How many messages are sent as one page.
pub(crate) const WINDOW: usize = 512;
/// While nothing is appended, the stream is checked this often for having lost messages.
pub const CHECK_EVERY: Duration = Duration::from_secs(1);
pub const RETRY: Duration = Duration::from_millis(250);
/// Short, so that a purged stream can be refilled. The expected sequence is what stops doubles.
const DUPLICATE_WINDOW: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Events {
    pub context: Context,
    pub stream: Stream,
    pub subjects: Subjects,
}

/// What a message's headers say of its entry. One that is not an entry reads as seq 0.
#[derive(Clone, Copy)]
pub struct Label {
    /// Its place in the stream.
    pub sequence: u64,
    pub seq: Seq,
    pub hash: Hash,
}

impl Label {
    pub fn of(sequence: u64, headers: &HeaderMap) -> Self {
        fn value<T: FromStr + Default>(headers: &HeaderMap, name: &str) -> T {
            headers.get(name).and_then(|value| value.as_str().parse().ok()).unwrap_or_default()
        }
        Self { sequence, seq: Seq(value(headers, SEQ_HEADER)), hash: value(headers, HASH_HEADER) }
    }

    /// NATS checks no permission for the subject of a reply, so any user can have one land here.
    pub fn is_stray(&self) -> bool {
        self.seq == Seq(0)
    }

    pub fn is_in(&self, ledger: &Reader) -> bool {
        ledger.hash(self.seq).is_ok_and(|hash| hash == self.hash)
    }
}

/// The end of the stream, as it was read.
#[derive(Clone, Copy)]
pub struct End {
    /// The last sequence given out, whose message may have been deleted.
    pub sequence: u64,
    pub last: Option<Label>,
}

impl End {
    pub fn seq(&self) -> Seq {
        self.last.map_or(Seq(0), |last| last.seq)
    }

    /// The place for the next entry, unless another message takes it first.
    pub(crate) fn tail(&self) -> Tail {
        Tail { seq: self.seq(), sequence: self.sequence, message_id: None }
    }
}

/// What the next message expects to follow.
pub(crate) struct Tail {
    pub seq: Seq,
    sequence: u64,
    /// Only of a message sent over this connection: a broker forgets it when it restarts.
    message_id: Option<Hash>,
}

/// A page on its way to the broker: the sequence that each message must get, and the answer to come.
#[must_use]
pub(crate) struct Sent {
    last: Seq,
    acks: Vec<(u64, PublishAckFuture)>,
}

impl Sent {
    /// Gives the last entry once all are stored.
    pub(crate) async fn stored(self) -> Result<Seq, Fault> {
        for (expected, ack) in self.acks {
            let ack = ack.await?;
            if ack.duplicate || ack.sequence != expected {
                return Err("the stream is not where it was".into());
            }
        }
        Ok(self.last)
    }
}

impl Events {
    /// Connects afresh, and creates the stream where it is missing.
    pub async fn open(broker: &Broker) -> Result<Self, Fault> {
        let context = broker.connect().await?;
        let subjects = broker.subjects();
        let config = Config {
            name: subjects.stream(),
            // It has no bound, since a subscriber may replay the whole ledger from it.
            subjects: vec![subjects.all_events()],
            duplicate_window: DUPLICATE_WINDOW,
            ..Config::default()
        };
        Ok(Self { stream: broker.stream(&context, config).await?, context, subjects })
    }

    /// Deletes the strays that it finds there, so that they stop no relay.
    pub async fn end(&self) -> Result<End, Fault> {
        loop {
            let end = self.end_with_strays().await?;
            let Some(stray) = end.last.filter(Label::is_stray) else { return Ok(end) };
            tracing::warn!(
                sequence = stray.sequence,
                "deleting a message that is no entry from the stream"
            );
            self.stream.delete_message(stray.sequence).await?;
        }
    }

    async fn end_with_strays(&self) -> Result<End, Fault> {
        let state = self.stream.get_info().await?.state;
        let sequence = state.last_sequence;
        // Asked for a message of a stream that it is still creating, nats-server 2.9 crashes.
        if state.messages == 0 {
            return Ok(End { sequence, last: None });
        }
        // Nor does it find the last message by subject once a later one has been deleted.
        let mut last = found(self.stream.get_raw_message(sequence).await)?;
        if last.is_none() {
            last = self.last_among(state.first_sequence, sequence).await?;
        }
        Ok(End { sequence, last: last.map(|last| Label::of(last.sequence, &last.headers)) })
    }

    /// The last message from sequence `from` up to, and not including, `to`.
    async fn last_among(&self, mut from: u64, mut to: u64) -> Result<Option<StreamMessage>, Fault> {
        let mut last = None;
        while from < to {
            let middle = from.midpoint(to);
            let next = self.next(self.subjects.all_events(), middle).await?;
            match next.filter(|next| next.sequence < to) {
                Some(next) => {
                    from = next.sequence + 1;
                    last = Some(next);
                }
                None => to = middle,
            }
        }
        Ok(last)
    }

    /// The first message on `subject` at or after `sequence`.
    async fn next(&self, subject: String, sequence: u64) -> Result<Option<StreamMessage>, Fault> {
        found(self.stream.get_first_raw_message_by_subject(subject, sequence).await)
    }

    /// Sends entries without their content.
    ///
    /// Each message expects the sequence of the one before, so none can land twice. One could still
    /// fit behind a stray, unless it [expects its id](Events::expects_ids) too.
    pub(crate) async fn send(&self, page: Vec<Stored>, tail: &mut Tail) -> Result<Sent, Fault> {
        let mut acks = Vec::new();
        for Stored { mut entry, ends_batch } in page {
            let mut headers = HeaderMap::new();
            headers.insert(SEQ_HEADER, entry.record.seq.to_string());
            headers.insert(HASH_HEADER, entry.hash.to_string());
            if ends_batch {
                headers.insert(BATCH_END_HEADER, "true");
            }
            headers.insert(NATS_MESSAGE_ID, entry.hash.to_string());
            headers.insert(NATS_EXPECTED_LAST_SEQUENCE, tail.sequence.to_string());
            if let Some(id) = tail.message_id.filter(|_| self.expects_ids()) {
                headers.insert(NATS_EXPECTED_LAST_MESSAGE_ID, id.to_string());
            }
            *tail = Tail {
                seq: entry.record.seq,
                sequence: tail.sequence + 1,
                message_id: Some(entry.hash),
            };
            entry.content = Content::Absent;
            let subject = self.subjects.event(&entry.record.kind);
            let payload = deedlog_command::wire::entry(entry, ends_batch).encode_to_vec();
            let ack = self.context.publish_with_headers(subject, headers, payload.into()).await?;
            acks.push((tail.sequence, ack));
        }
        Ok(Sent { last: tail.seq, acks })
    }

    /// A replica that restarts or catches up forgets the last message's id. From the first message
    /// that expects it, that replica stores nothing more, and goes on saying that it is current.
    pub(crate) fn expects_ids(&self) -> bool {
        self.stream.cached_info().config.num_replicas <= 1
    }

    pub(crate) fn foreign(&self) -> String {
        format!(
            "the stream {} ends with an entry that is not this ledger's; delete it, or set another nats.ledger",
            self.subjects.stream()
        )
    }
}

pub fn found(
    message: Result<StreamMessage, RawMessageError>,
) -> Result<Option<StreamMessage>, Fault> {
    match message {
        Err(error) if error.kind() == RawMessageErrorKind::NoMessageFound => Ok(None),
        message => Ok(Some(message?)),
    }
}
