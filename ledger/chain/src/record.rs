//! The record: the part of an entry that is hashed into the chain and never changes.

use bytes::Bytes;
use rmp::decode;

use crate::facts::{self, FactsError, put};
use crate::{FORMAT_VERSION, Hash, Seq};

const FIELD_COUNT: u8 = 9;
const NIL: u8 = 0xc0;
const BIN_32_HEADER: [u8; 2] = [0xc4, 32];

/// A decoded record, with the bytes that it was decoded from.
#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    /// Its position.
    pub seq: Seq,
    /// When the ledger took it, in microseconds since 1970 UTC. Never decreases along the chain.
    pub time_us: i64,
    /// Unique for its actor.
    pub id: String,
    /// Dotted lower-case words, such as `intent.decided`.
    pub kind: String,
    /// What it belongs to, such as `call/<id>`. May be empty.
    pub stream: String,
    /// Who authenticated to the ledger.
    pub actor: String,
    /// A MessagePack map; see [`facts`].
    pub facts: Bytes,
    /// The salted hash of the content, where the event has any.
    pub commitment: Option<Hash>,
    /// The stored bytes. Hashes cover these, and never a re-encoding.
    pub bytes: Bytes,
}

/// Why bytes are not a record.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum RecordError {
    #[error("the record is of format {0}; this deedlog reads format {FORMAT_VERSION}")]
    Version(u64),
    #[error("the record's {0} is malformed")]
    Field(&'static str),
    #[error(transparent)]
    Facts(#[from] FactsError),
}

impl Record {
    /// Decodes exactly one record.
    pub fn decode(bytes: Bytes) -> Result<Self, RecordError> {
        let (seq, time_us, fields) = decode_in_place(&bytes)?;
        Ok(Self {
            seq,
            time_us,
            id: fields.id.to_owned(),
            kind: fields.kind.to_owned(),
            stream: fields.stream.to_owned(),
            actor: fields.actor.to_owned(),
            facts: bytes.slice_ref(fields.facts),
            commitment: fields.commitment,
            bytes,
        })
    }
}

/// A record's seq, its time and the rest.
pub(crate) fn decode_in_place(mut bytes: &[u8]) -> Result<(Seq, i64, Fields<'_>), RecordError> {
    use RecordError::Field;
    let input = &mut bytes;
    let fields = decode::read_array_len(input).map_err(|_| Field("header"))?;
    match decode::read_int(input).map_err(|_| Field("version"))? {
        FORMAT_VERSION if fields == u32::from(FIELD_COUNT) => {}
        FORMAT_VERSION => return Err(Field("header")),
        other => return Err(RecordError::Version(other)),
    }
    let seq = Seq(decode::read_int(input).map_err(|_| Field("seq"))?);
    let time_us = decode::read_int(input).map_err(|_| Field("time"))?;
    let mut text = |name| facts::take_str(input).ok_or(Field(name));
    let id = text("id")?;
    let kind = text("kind")?;
    let stream = text("stream")?;
    let actor = text("actor")?;
    let facts = facts::take(input)?;
    let commitment = if **input == [NIL] {
        None
    } else {
        let hash = input.strip_prefix(&BIN_32_HEADER).and_then(|hash| hash.try_into().ok());
        Some(Hash(hash.ok_or(Field("commitment"))?))
    };
    Ok((seq, time_us, Fields { id, kind, stream, actor, facts, commitment }))
}

/// The fields of a record that are known before it has a position.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "as in `Record`")]
pub struct Fields<'a> {
    pub id: &'a str,
    pub kind: &'a str,
    pub stream: &'a str,
    pub actor: &'a str,
    pub facts: &'a [u8],
    pub commitment: Option<Hash>,
}

/// Encoded [`Fields`], so that a ledger's one writer adds only the position and the time.
#[derive(Debug, Clone)]
pub struct Body(Vec<u8>);

impl Body {
    /// Encodes the fields, after checking the facts.
    pub fn new(fields: Fields<'_>) -> Result<Self, FactsError> {
        facts::check(fields.facts)?;
        let texts = [fields.id, fields.kind, fields.stream, fields.actor];
        let text_bytes: usize = texts.iter().map(|text| text.len() + 2).sum();
        let mut bytes = Vec::with_capacity(text_bytes + fields.facts.len() + 34);
        texts.iter().for_each(|text| put(&mut bytes, text));
        bytes.extend(fields.facts);
        match fields.commitment {
            Some(hash) => bytes.extend(BIN_32_HEADER.iter().chain(&hash.0)),
            None => bytes.push(NIL),
        }
        Ok(Self(bytes))
    }

    /// The whole record, at a position and a time.
    pub fn place(&self, seq: Seq, time_us: i64) -> Bytes {
        let mut bytes = Vec::with_capacity(self.0.len() + 20);
        bytes.push(rmp::Marker::FixArray(FIELD_COUNT).to_u8());
        put(&mut bytes, &FORMAT_VERSION);
        put(&mut bytes, &seq);
        put(&mut bytes, &time_us);
        bytes.extend(&self.0);
        bytes.into()
    }
}
