//! Reads entries out of their blocks. It ignores the marks.

use deedlog_chain::{Entry, Seq};
use rocksdb::{DBRawIterator, ReadOptions};

use crate::block::Block;
use crate::db::{Db, Family, decode_seq, seq_key};
use crate::{Detail, InPlace, ReadError, Stored};

/// A page ends at the entry that takes it past this many bytes.
pub(crate) const PAGE_BYTES: usize = 2 * 1024 * 1024;
/// In entries. Such a read is not soon repeated, and would drive indexes and filters out of the cache.
const LONG_READ: u64 = 200;

impl Db {
    pub(crate) fn get(&self, seq: Seq, detail: Detail) -> Result<Entry, ReadError> {
        Ok(self.with_block(seq, detail, |block| checked(&block.entry(seq), detail))??.entry)
    }

    /// Damage ends it early, and is the error of the page that starts there.
    pub(crate) fn page(
        &self,
        from: Seq,
        last: Seq,
        detail: Detail,
    ) -> Result<Vec<Stored>, ReadError> {
        let mut page = Vec::new();
        let mut bytes = 0;
        let read = self.visit(from, last, detail, |entry| {
            let stored = checked(entry, detail)?;
            bytes += stored.size_bytes();
            page.push(stored);
            Ok(bytes < PAGE_BYTES)
        });
        match read {
            Err(error) if page.is_empty() => Err(error),
            _ => Ok(page),
        }
    }

    /// Looks at the block that holds entry `seq`.
    pub(crate) fn with_block<T>(
        &self,
        seq: Seq,
        detail: Detail,
        look: impl FnOnce(&Block<'_>) -> T,
    ) -> Result<T, ReadError> {
        let mut blocks = self.rocks.raw_iterator_cf(self.family(Family::Records));
        blocks.seek(seq_key(seq));
        let (last, records) = current(&blocks, seq)?.ok_or_else(|| missing(seq))?;
        let contents = match detail {
            Detail::Facts => None,
            _ => self
                .rocks
                .get_pinned_cf(self.family(Family::Contents), seq_key(last))
                .map_err(|error| ReadError::at(seq, error))?,
        };
        Ok(look(&Block::decode(last, records, contents.as_deref(), seq)?))
    }

    /// Shows each entry from `from` to `last`, while `each` says true.
    pub(crate) fn visit(
        &self,
        from: Seq,
        last: Seq,
        detail: Detail,
        mut each: impl FnMut(&InPlace<'_>) -> Result<bool, ReadError>,
    ) -> Result<(), ReadError> {
        if from > last {
            return Ok(());
        }
        let open = |family| {
            let mut options = ReadOptions::default();
            options.fill_cache(last.0 - from.0 < LONG_READ);
            let mut blocks = self.rocks.raw_iterator_cf_opt(self.family(family), options);
            blocks.seek(seq_key(from));
            blocks
        };
        let mut records = open(Family::Records);
        let mut contents = (detail != Detail::Facts).then(|| open(Family::Contents));
        let mut seq = from;
        loop {
            let (key, of_records) = current(&records, seq)?.ok_or_else(|| missing(seq))?;
            let of_contents = match &mut contents {
                Some(contents) => value_under(contents, key, seq)?,
                None => None,
            };
            let block = Block::decode(key, of_records, of_contents, seq)?;
            while seq <= block.last {
                if !each(&block.entry(seq))? || seq == last {
                    return Ok(());
                }
                seq = seq.next();
            }
            records.next();
        }
    }
}

fn checked(entry: &InPlace<'_>, detail: Detail) -> Result<Stored, ReadError> {
    let stored = entry.to_stored()?;
    let damaged = |error| ReadError::damaged(entry.seq, error);
    if detail != Detail::Unchecked {
        stored.check_link(entry.seq, &entry.previous).map_err(damaged)?;
    }
    if detail == Detail::Content {
        stored.check_content().map_err(damaged)?;
    }
    Ok(stored)
}

/// It moves on as far as `key`. A block with no content has no such key.
fn value_under<'a>(
    blocks: &'a mut DBRawIterator<'_>,
    key: Seq,
    wanted: Seq,
) -> Result<Option<&'a [u8]>, ReadError> {
    while current(blocks, wanted)?.is_some_and(|(found, _)| found < key) {
        blocks.next();
    }
    Ok(current(blocks, wanted)?.filter(|(found, _)| *found == key).map(|(_, value)| value))
}

fn current<'a>(
    blocks: &'a DBRawIterator<'_>,
    wanted: Seq,
) -> Result<Option<(Seq, &'a [u8])>, ReadError> {
    blocks.status().map_err(|error| ReadError::at(wanted, error))?;
    Ok(blocks.item().and_then(|(key, value)| Some((decode_seq(key)?, value))))
}

fn missing(seq: Seq) -> ReadError {
    ReadError::damaged(seq, "it is missing")
}
