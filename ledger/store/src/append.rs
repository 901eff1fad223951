//! Events as callers hand them in, and the work done on them before the writer: checks, salt, encoding.

use bytes::Bytes;
use deedlog_chain::{
    Body, Content, Entry, Fields, Hash, MAX_CONTENT_BYTES, MAX_ID_BYTES, Seq, facts, is_name,
};

use crate::AppendError;
use crate::db::id_key;

pub const MAX_BATCH_EVENTS: usize = 10_000;
pub const MAX_BATCH_BYTES: usize = 32 * 1024 * 1024;
/// Room for an id behind a prefix such as `call/`.
const MAX_STREAM_BYTES: usize = MAX_ID_BYTES + 32;

#[derive(Debug, Clone, Default)]
pub struct NewEvent {
    /// A ULID is made where there is none.
    pub id: Option<String>,
    pub kind: String,
    pub stream: String,
    /// A MessagePack map. No bytes stand for the empty one.
    pub facts: Bytes,
    pub content: Option<Bytes>,
    /// What the last seq of the stream must be; 0 for a stream with no entries.
    pub expected_seq: Option<Seq>,
}

impl NewEvent {
    /// About how much room it takes, in memory and on disk.
    pub fn size_bytes(&self) -> usize {
        256 + self.facts.len() + self.content.as_ref().map_or(0, Bytes::len)
    }

    /// Checks all that can be checked without a ledger.
    pub fn check(&self) -> Result<(), String> {
        self.check_envelope()?;
        facts::check(self.facts_or_empty()).map_err(|error| error.to_string())
    }

    fn facts_or_empty(&self) -> &[u8] {
        if self.facts.is_empty() { facts::EMPTY } else { &self.facts }
    }

    fn check_envelope(&self) -> Result<(), String> {
        if let Some(id) = &self.id {
            check_name("id", id, MAX_ID_BYTES)?;
        }
        if !self.stream.is_empty() {
            check_name("stream", &self.stream, MAX_STREAM_BYTES)?;
        } else if self.expected_seq.is_some() {
            return Err("expected_seq needs a stream".into());
        }
        let is_word = |word: &str| {
            !word.is_empty()
                && word.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'-'))
        };
        if self.kind.len() > MAX_ID_BYTES || !self.kind.split('.').all(is_word) {
            return Err(format!(
                "kind must be dotted lower-case words, such as custom.note, of at most {MAX_ID_BYTES} bytes"
            ));
        }
        match self.content.as_ref().map(Bytes::len) {
            Some(len) if len > MAX_CONTENT_BYTES => {
                Err(format!("content takes {len} bytes, over the limit of {MAX_CONTENT_BYTES}"))
            }
            _ => Ok(()),
        }
    }
}

fn check_name(what: &str, name: &str, max_bytes: usize) -> Result<(), String> {
    if is_name(name, max_bytes) {
        return Ok(());
    }
    Err(format!("{what} must be 1 to {max_bytes} bytes of A-Z a-z 0-9 . _ : / -"))
}

/// Where an event stands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Position {
    pub seq: Seq,
    pub hash: Hash,
    pub id: String,
    /// Whether the event was already there.
    pub repeated: bool,
}

/// An event that is ready for the writer.
pub(crate) struct Prepared {
    pub(crate) id: String,
    pub(crate) id_key: Vec<u8>,
    /// False for an id made here, which cannot be a repeat.
    pub(crate) may_repeat: bool,
    pub(crate) event: NewEvent,
    pub(crate) body: Body,
    pub(crate) content: Content,
}

impl Prepared {
    /// Whether this is the event that `first` holds. Erased content cannot differ.
    pub(crate) fn repeats(&self, first: &Entry) -> bool {
        let same_content = match &first.content {
            Content::Erased { .. } => true,
            content => content.bytes() == self.content.bytes(),
        };
        same_content
            && (&first.record.kind, &first.record.stream) == (&self.event.kind, &self.event.stream)
            && facts::same(&first.record.facts, self.event.facts_or_empty())
    }
}

/// Refuses a batch that is over a limit, or else gives its size.
pub(crate) fn batch_bytes(events: &[NewEvent]) -> Result<usize, AppendError> {
    let count = events.len();
    let bytes = events.iter().map(NewEvent::size_bytes).sum();
    if count > MAX_BATCH_EVENTS || bytes > MAX_BATCH_BYTES {
        return Err(AppendError::TooLarge(format!(
            "a batch holds at most {MAX_BATCH_EVENTS} events and {MAX_BATCH_BYTES} bytes; this has {count} and {bytes}"
        )));
    }
    Ok(bytes)
}

/// Counts a refusal.
pub(crate) fn overloaded() -> AppendError {
    metrics::counter!("deedlog_overloaded_total").increment(1);
    AppendError::Overloaded
}

pub(crate) fn prepare(actor: &str, events: Vec<NewEvent>) -> Result<Vec<Prepared>, AppendError> {
    let mut ulids = ulid::Generator::new();
    let prepare = |(index, mut event): (usize, NewEvent)| {
        let invalid = |problem| AppendError::Invalid { index, problem };
        event.check_envelope().map_err(invalid)?;
        let may_repeat = event.id.is_some();
        let id = event.id.take().unwrap_or_else(|| {
            ulids.generate().unwrap_or_else(|_| ulid::Ulid::generate()).to_string()
        });
        let (content, commitment) = match event.content.take() {
            Some(bytes) => {
                let salt = rand::random();
                let commitment = Hash::commitment(&salt, &bytes);
                (Content::Present { salt, bytes }, Some(commitment))
            }
            None => (Content::Absent, None),
        };
        let kind = &event.kind;
        let stream = &event.stream;
        let facts = event.facts_or_empty();
        let body = Body::new(Fields { id: &id, kind, stream, actor, facts, commitment });
        let body = body.map_err(|error| invalid(error.to_string()))?;
        Ok(Prepared { id_key: id_key(actor, &id), id, may_repeat, event, body, content })
    };
    events.into_iter().enumerate().map(prepare).collect()
}
