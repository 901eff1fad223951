//! Reads entries. Nothing above the committed mark is shown, and damage is named, never skipped.

use std::ops::Deref;
use std::sync::Arc;

use bytes::Bytes;
use deedlog_chain::{Entry, Hash, Seq};
use rocksdb::ReadOptions;
use tokio::sync::watch;

use crate::db::{Db, Family, decode_seq, id_key, stream_key};
use crate::pages::PAGE_BYTES;
use crate::{InPlace, Marks, ReadError};

/// A long read, yet one that is still in the processor's cache when it is used.
const SCAN_ENTRIES: usize = 256;

/// How much of each entry to read and check.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    /// The record alone, checked against its hash.
    Facts,
    /// The content too, checked against its commitment.
    Content,
    /// All of it, unchecked, for a caller that verifies the whole history itself.
    Unchecked,
}

/// An entry as the store keeps it.
#[derive(Debug, Clone, PartialEq)]
pub struct Stored {
    pub entry: Entry,
    /// Whether it is the last of the atomic batch that it was appended in.
    pub ends_batch: bool,
}

impl Stored {
    pub(crate) fn size_bytes(&self) -> usize {
        self.record.bytes.len() + self.content.bytes().map_or(0, Bytes::len)
    }
}

impl Deref for Stored {
    type Target = Entry;

    fn deref(&self) -> &Entry {
        &self.entry
    }
}

#[derive(Clone)]
pub struct Reader {
    pub(crate) db: Arc<Db>,
    pub(crate) marks: watch::Receiver<Marks>,
    /// Whether it goes by the synced mark, as only replication may.
    pub(crate) uncommitted: bool,
}

impl Reader {
    /// The last committed entry.
    pub fn head(&self) -> Seq {
        self.mark(&self.marks.borrow())
    }

    fn mark(&self, marks: &Marks) -> Seq {
        if self.uncommitted { marks.synced } else { marks.committed }
    }

    /// Waits until entry `seq` is committed. False if the ledger closes first.
    pub async fn wait_for(&self, seq: Seq) -> bool {
        let mut marks = self.marks.clone();
        marks
            .wait_for(|marks| self.mark(marks) >= seq || marks.closed)
            .await
            .is_ok_and(|marks| self.mark(&marks) >= seq)
    }

    /// Up to `limit` entries from `from` on; fewer where they are large. Empty only past the head.
    /// Damage ends a page early, and is the error of the page that starts at it.
    pub fn page(&self, from: Seq, limit: usize, detail: Detail) -> Result<Vec<Stored>, ReadError> {
        let from = from.max(Seq(1));
        let last = self.head().min(Seq(from.0.saturating_add(limit as u64) - 1));
        self.db.page(from, last, detail)
    }

    /// Every entry from `from` to the head, a page at a time. It ends after an error.
    pub fn scan(
        &self,
        from: Seq,
        detail: Detail,
    ) -> impl Iterator<Item = Result<Stored, ReadError>> + use<> {
        self.range(from, Seq(u64::MAX), detail)
    }

    /// As [`Self::scan`], as far as entry `last`.
    pub fn range(
        &self,
        from: Seq,
        last: Seq,
        detail: Detail,
    ) -> impl Iterator<Item = Result<Stored, ReadError>> + use<> {
        let reader = self.clone();
        let mut next = Some(from.max(Seq(1)));
        let pages = std::iter::from_fn(move || {
            let from = next.take()?;
            let left = last.0.checked_sub(from.0)?.saturating_add(1);
            match reader.page(from, left.min(SCAN_ENTRIES as u64) as usize, detail) {
                Ok(page) => {
                    next = Some(page.last()?.record.seq.next());
                    Some(page.into_iter().map(Ok).collect())
                }
                Err(error) => Some(vec![Err(error)]),
            }
        });
        pages.flatten()
    }

    /// Shows each entry from `from` to `last`, unchecked and with its content, and copies none.
    pub fn visit(
        &self,
        from: Seq,
        last: Seq,
        mut each: impl FnMut(&InPlace<'_>) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        self.db.visit(from, last.min(self.head()), Detail::Unchecked, |entry| {
            each(entry).map(|()| true)
        })
    }

    /// The last entry that was appended before this time. Entries' times never decrease.
    pub fn last_before(&self, time_us: i64) -> Result<Seq, ReadError> {
        let mut least = 0;
        let mut most = self.head().0;
        while least < most {
            let middle = (least + most).div_ceil(2);
            if self.get(Seq(middle), Detail::Facts)?.record.time_us < time_us {
                least = middle
            } else {
                most = middle - 1
            }
        }
        Ok(Seq(least))
    }

    pub fn get(&self, seq: Seq, detail: Detail) -> Result<Entry, ReadError> {
        self.check_committed(seq)?;
        self.db.get(seq, detail)
    }

    /// The hash of entry `seq`, or hash(0) of a ledger that has entries.
    pub fn hash(&self, seq: Seq) -> Result<Hash, ReadError> {
        let holder = seq.max(Seq(1));
        self.check_committed(holder)?;
        self.db.with_block(holder, Detail::Facts, |block| block.hash(seq))
    }

    /// Where an actor's event with this id stands.
    pub fn find(&self, actor: &str, id: &str) -> Result<Option<Seq>, ReadError> {
        Ok(self.db.find(&id_key(actor, id))?.filter(|seq| *seq <= self.head()))
    }

    /// Up to `limit` positions of a stream's entries, from `from` on.
    pub fn stream(&self, stream: &str, from: Seq, limit: usize) -> Result<Vec<Seq>, ReadError> {
        self.db.stream(stream, from, self.head(), limit)
    }

    /// Those of `streams` that may have entries. It is quicker than asking about each.
    pub fn begun_streams<'s>(&self, streams: Vec<&'s str>) -> Result<Vec<&'s str>, ReadError> {
        Ok(self.db.stream_heads(streams)?.into_keys().collect())
    }

    /// The positions from `from` on, in order, in every stream whose name begins with `prefix`.
    pub fn streams_under(&self, prefix: &str, from: Seq) -> Result<Vec<Seq>, ReadError> {
        let mut seqs = Vec::new();
        self.visit_streams(prefix, |_, seq| seqs.extend((seq >= from).then_some(seq)))?;
        seqs.sort_unstable();
        Ok(seqs)
    }

    /// Every stream whose name begins with `prefix`, by name, with the position of its last entry.
    pub fn stream_ends(&self, prefix: &str) -> Result<Vec<(String, Seq)>, ReadError> {
        let mut ends: Vec<(String, Seq)> = Vec::new();
        self.visit_streams(prefix, |stream, seq| match ends.last_mut() {
            Some((name, end)) if name.as_bytes() == stream => *end = seq,
            _ => ends.push((String::from_utf8_lossy(stream).into_owned(), seq)),
        })?;
        Ok(ends)
    }

    fn visit_streams(
        &self,
        prefix: &str,
        mut visit: impl FnMut(&[u8], Seq),
    ) -> Result<(), ReadError> {
        let head = self.head();
        let mut keys = self.db.rocks.raw_iterator_cf(self.db.family(Family::Streams));
        keys.seek(prefix);
        while let Some(key) = keys.key().filter(|key| key.starts_with(prefix.as_bytes())) {
            if let Some(([stream @ .., 0], seq)) = key.split_last_chunk()
                && let seq = Seq(u64::from_be_bytes(*seq))
                && seq <= head
            {
                visit(stream, seq);
            }
            keys.next();
        }
        Ok(keys.status()?)
    }

    /// A page of one stream's entries, from `from` on.
    pub fn stream_page(
        &self,
        stream: &str,
        from: Seq,
        limit: usize,
        detail: Detail,
    ) -> Result<Vec<Stored>, ReadError> {
        let mut page = Vec::new();
        let mut bytes = 0;
        for seq in self.stream(stream, from, limit)? {
            page.extend(self.db.page(seq, seq, detail)?);
            bytes += page.last().map_or(0, Stored::size_bytes);
            if bytes >= PAGE_BYTES {
                break;
            }
        }
        Ok(page)
    }

    pub(crate) fn check_committed(&self, seq: Seq) -> Result<(), ReadError> {
        let size = self.head();
        if (Seq(1)..=size).contains(&seq) { Ok(()) } else { Err(ReadError::NotFound { seq, size }) }
    }
}

/// Reads that ignore the marks, for the store's own use.
impl Db {
    pub(crate) fn last_seq(&self) -> Result<Seq, ReadError> {
        let mut blocks = self.rocks.raw_iterator_cf(self.family(Family::Records));
        blocks.seek_to_last();
        blocks.status()?;
        Ok(blocks.key().and_then(decode_seq).unwrap_or_default())
    }

    /// The hash and the time that the entry after `seq` goes on from.
    pub(crate) fn link(&self, seq: Seq, genesis: Hash) -> Result<(Hash, i64), ReadError> {
        let last = (seq > Seq(0)).then(|| self.get(seq, Detail::Facts)).transpose()?;
        Ok(last.map_or((genesis, i64::MIN), |last| (last.hash, last.record.time_us)))
    }

    pub(crate) fn find(&self, id_key: &[u8]) -> Result<Option<Seq>, ReadError> {
        Ok(self
            .rocks
            .get_pinned_cf(self.family(Family::Ids), id_key)?
            .and_then(|seq| decode_seq(&seq)))
    }

    /// The first key of an id that is stored, from `id_key` on.
    pub(crate) fn first_id_from(&self, id_key: &[u8]) -> Result<Option<Vec<u8>>, ReadError> {
        let mut keys = self.rocks.raw_iterator_cf(self.family(Family::Ids));
        keys.seek(id_key);
        keys.status()?;
        Ok(keys.key().map(<[u8]>::to_vec))
    }

    pub(crate) fn stream(
        &self,
        stream: &str,
        from: Seq,
        last: Seq,
        limit: usize,
    ) -> Result<Vec<Seq>, ReadError> {
        let mut keys = self.stream_keys(stream, from, last);
        keys.seek_to_first();
        let mut seqs = Vec::new();
        while let Some(key) = keys.key().filter(|_| seqs.len() < limit) {
            seqs.extend(decode_seq(&key[stream.len() + 1..]));
            keys.next();
        }
        keys.status()?;
        Ok(seqs)
    }

    /// The last entry of each of `streams` that has any. Neighbours that have none share one seek.
    pub(crate) fn stream_heads<'s>(
        &self,
        mut streams: Vec<&'s str>,
    ) -> Result<foldhash::HashMap<&'s str, Seq>, ReadError> {
        streams.sort_unstable();
        streams.dedup();
        let mut keys = self.rocks.raw_iterator_cf(self.family(Family::Streams));
        let mut heads = foldhash::HashMap::default();
        for stream in streams {
            let first = stream_key(stream, Seq(0));
            if keys.key().is_none_or(|key| *key < *first) {
                keys.seek(&first);
            }
            let (prefix, Some(key)) = (&first[..=stream.len()], keys.key()) else { break };
            if key.starts_with(prefix) {
                keys.seek_for_prev(stream_key(stream, Seq(u64::MAX)));
                let Some(last) = keys.key() else { break };
                heads.extend(decode_seq(&last[prefix.len()..]).map(|head| (stream, head)));
            }
        }
        keys.status()?;
        Ok(heads)
    }

    fn stream_keys(&self, stream: &str, from: Seq, last: Seq) -> rocksdb::DBRawIterator<'_> {
        let mut options = ReadOptions::default();
        options
            .set_iterate_range(stream_key(stream, from)..stream_key(stream, last.next().max(from)));
        self.rocks.raw_iterator_cf_opt(self.family(Family::Streams), options)
    }
}
