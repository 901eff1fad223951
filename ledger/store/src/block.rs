//! Neighbouring entries are packed into blocks, because each key written costs more than its bytes.
//!
//! A block has its records in one family and its contents in another, both under its last seq.
//! So folds never read content, and erasure never rewrites a record.

use bytes::Bytes;
use deedlog_chain::{Content, ContentRef, Entry, Hash, Record, Seq};
use rocksdb::WriteBatch;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteArray;

use crate::db::{Db, Family, seq_key};
use crate::{ReadError, Stored};

const MAX_ENTRIES: usize = 64;
const MAX_BYTES: usize = 32 * 1024;
/// What a block holds for an entry besides its record or its content, at most.
const ROW_BYTES: usize = 48;

/// An entry on its way into a block, or to a replica. Its record is still encoded.
#[derive(Clone)]
pub struct Link {
    pub record: Bytes,
    pub hash: Hash,
    pub content: Content,
    pub ends_batch: bool,
}

impl Link {
    pub fn size_bytes(&self) -> usize {
        self.record.len() + self.content.bytes().map_or(0, Bytes::len)
    }
}

impl From<Stored> for Link {
    fn from(Stored { entry, ends_batch }: Stored) -> Self {
        Self { record: entry.record.bytes, hash: entry.hash, content: entry.content, ends_batch }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Records<'a> {
    /// The hash of the entry before the block, so that a block can be checked alone.
    previous: ByteArray<32>,
    #[serde(borrow)]
    rows: Vec<Row<'a>>,
}

#[derive(Serialize, Deserialize)]
struct Row<'a> {
    #[serde(with = "serde_bytes")]
    record: &'a [u8],
    hash: ByteArray<32>,
    ends_batch: bool,
}

#[derive(Serialize, Deserialize)]
enum Slot<'a> {
    #[serde(rename = "n")]
    None,
    #[serde(rename = "c")]
    Present(ByteArray<16>, #[serde(with = "serde_bytes")] &'a [u8]),
    #[serde(rename = "e")]
    Erased(Seq),
}

/// Adds `links`, which follow entry `after` with the hash `previous`, to `batch`.
pub(crate) fn write(
    db: &Db,
    batch: &mut WriteBatch,
    mut after: Seq,
    mut previous: Hash,
    mut links: &[Link],
) {
    while !links.is_empty() {
        let mut bytes = 0;
        let fitting = links.iter().take(MAX_ENTRIES).take_while(|link| {
            bytes += link.record.len() + link.content.bytes().map_or(0, Bytes::len);
            bytes <= MAX_BYTES
        });
        let block;
        (block, links) = links.split_at(fitting.count().max(1));
        after = Seq(after.0 + block.len() as u64);
        let rows = block.iter().map(|link| Row {
            record: &link.record,
            hash: link.hash.0.into(),
            ends_batch: link.ends_batch,
        });
        let records = Records { previous: previous.0.into(), rows: rows.collect() };
        batch.put_cf(db.family(Family::Records), seq_key(after), encode(&records));
        if block.iter().any(|link| link.content != Content::Absent) {
            let contents = encode_contents(block.iter().map(|link| &link.content));
            batch.put_cf(db.family(Family::Contents), seq_key(after), contents);
        }
        previous = block[block.len() - 1].hash;
    }
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(MAX_BYTES + MAX_ENTRIES * ROW_BYTES);
    rmp_serde::encode::write(&mut bytes, value).expect("a block encodes into memory");
    bytes
}

pub(crate) fn encode_contents<'a>(contents: impl Iterator<Item = &'a Content>) -> Vec<u8> {
    let slots = contents.map(|content| match content {
        Content::Absent => Slot::None,
        Content::Present { salt, bytes } => Slot::Present((*salt).into(), bytes),
        Content::Erased { by } => Slot::Erased(*by),
    });
    encode(&slots.collect::<Vec<_>>())
}

/// An entry where it lies in its block, unchecked.
pub struct InPlace<'a> {
    pub seq: Seq,
    /// The hash of the entry before.
    pub previous: Hash,
    pub record: &'a [u8],
    pub hash: Hash,
    pub content: ContentRef<'a>,
    ends_batch: bool,
}

impl InPlace<'_> {
    pub fn to_stored(&self) -> Result<Stored, ReadError> {
        let record = Record::decode(Bytes::copy_from_slice(self.record));
        let record = record.map_err(|error| ReadError::damaged(self.seq, error))?;
        let entry = Entry { record, hash: self.hash, content: owned(self.content) };
        Ok(Stored { entry, ends_batch: self.ends_batch })
    }
}

fn owned(content: ContentRef<'_>) -> Content {
    match content {
        ContentRef::Absent => Content::Absent,
        ContentRef::Present { salt, bytes } => {
            Content::Present { salt: *salt, bytes: Bytes::copy_from_slice(bytes) }
        }
        ContentRef::Erased { by } => Content::Erased { by },
    }
}

/// The two values under one key.
pub(crate) struct Block<'a> {
    pub(crate) first: Seq,
    pub(crate) last: Seq,
    records: Records<'a>,
    /// Empty where it has none, or they were not asked for.
    contents: Vec<Slot<'a>>,
}

impl<'a> Block<'a> {
    /// Decodes the block stored under `last`, which should hold entry `wanted`.
    pub(crate) fn decode(
        last: Seq,
        records: &'a [u8],
        contents: Option<&'a [u8]>,
        wanted: Seq,
    ) -> Result<Self, ReadError> {
        let damaged = |error| ReadError::damaged(wanted, error);
        let records: Records<'_> = rmp_serde::from_slice(records).map_err(damaged)?;
        let contents = contents.map_or(Ok(Vec::new()), rmp_serde::from_slice).map_err(damaged)?;
        let first = Seq(last.next().0.saturating_sub(records.rows.len() as u64));
        if first > wanted {
            return Err(ReadError::damaged(wanted, "it is missing"));
        }
        Ok(Self { first, last, records, contents })
    }

    /// The hash of entry `seq`, which is in the block or just before it.
    pub(crate) fn hash(&self, seq: Seq) -> Hash {
        let index = seq.0.checked_sub(self.first.0);
        Hash(*index.map_or(self.records.previous, |index| self.records.rows[index as usize].hash))
    }

    pub(crate) fn entry(&self, seq: Seq) -> InPlace<'_> {
        let index = (seq.0 - self.first.0) as usize;
        let Row { record, hash, ends_batch } = self.records.rows[index];
        let content = match self.contents.get(index) {
            None | Some(Slot::None) => ContentRef::Absent,
            Some(Slot::Present(salt, bytes)) => ContentRef::Present { salt, bytes },
            Some(Slot::Erased(by)) => ContentRef::Erased { by: *by },
        };
        InPlace {
            seq,
            previous: self.hash(seq.previous()),
            record,
            hash: Hash(*hash),
            content,
            ends_batch,
        }
    }

    pub(crate) fn contents(&self) -> impl Iterator<Item = Content> {
        (self.first.0..=self.last.0).map(|seq| owned(self.entry(Seq(seq)).content))
    }
}
