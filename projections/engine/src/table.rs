//! One view's rows in RocksDB, read at a snapshot and written a batch at a time.

use std::path::Path;
use std::sync::OnceLock;
use tokio_util::sync::CancellationToken;

use deedlog_store::{share_of_files, without_reserved_room};
use foldhash::HashMap;
use rocksdb::{
    BlockBasedOptions, Cache, DB, DBCompressionType, FlushOptions, LogLevel, Options, ReadOptions,
    WriteBatch,
};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::ViewError;

const MIB: usize = 1024 * 1024;
/// The five views together take an eighth of the files that the process may open.
const FILE_SHARES: u64 = 5 * 8;

pub(crate) struct Table(DB);

impl Table {
    pub(crate) fn open(path: &Path) -> Result<Self, ViewError> {
        let mut blocks = BlockBasedOptions::default();
        blocks.set_block_cache(&Cache::new_lru_cache(24 * MIB));
        blocks.set_cache_index_and_filter_blocks(true);
        blocks.set_index_type(rocksdb::BlockBasedIndexType::TwoLevelIndexSearch);
        blocks.set_partition_filters(true);
        blocks.set_bloom_filter(10.0, false);
        let mut options = without_reserved_room();
        options.set_block_based_table_factory(&blocks);
        options.create_if_missing(true);
        options.set_write_buffer_size(16 * MIB);
        options.set_max_bytes_for_level_base(32 * MIB as u64);
        options.set_target_file_size_base(16 * MIB as u64);
        options.set_memtable_prefix_bloom_ratio(0.02);
        options.set_memtable_whole_key_filtering(true);
        options.set_allow_concurrent_memtable_write(false);
        options.set_compression_type(DBCompressionType::Lz4);
        options.set_max_open_files(share_of_files(FILE_SHARES, 128));
        // Each shard would round its part of that limit up.
        options.set_table_cache_num_shard_bits(0);
        options.set_log_level(LogLevel::Warn);
        options.set_keep_log_file_num(1);
        Ok(Self(DB::open(&options, path)?))
    }

    pub(crate) fn open_read_only(path: &Path) -> Result<Self, ViewError> {
        Ok(Self(DB::open_for_read_only(&Options::default(), path, false)?))
    }

    pub(crate) fn flush(&self) -> Result<(), ViewError> {
        Ok(self.0.flush()?)
    }

    pub(crate) fn begin_flush(&self) -> Result<(), ViewError> {
        let mut options = FlushOptions::default();
        options.set_wait(false);
        Ok(self.0.flush_opt(&options)?)
    }

    pub(crate) fn rows(&self) -> Rows<'_> {
        let snapshot = self.0.snapshot();
        let mut at_snapshot = ReadOptions::default();
        at_snapshot.set_snapshot(&snapshot);
        Rows {
            db: &self.0,
            at_snapshot,
            snapshot,
            staged: HashMap::default(),
            encoded: Vec::new(),
            caller_gone: OnceLock::new(),
        }
    }
}

/// A view as it stood at one entry. A fold also stages its changes here, and `get` sees them.
pub struct Rows<'a> {
    db: &'a DB,
    at_snapshot: ReadOptions,
    snapshot: rocksdb::Snapshot<'a>,
    staged: HashMap<Vec<u8>, Option<Vec<u8>>>,
    /// Kept between rows, so that each is allocated once, at its size.
    encoded: Vec<u8>,
    caller_gone: OnceLock<CancellationToken>,
}

impl Rows<'_> {
    /// Has every read fail once `caller_gone` fires, which ends a query that nobody waits for.
    pub(crate) fn end_with(&self, caller_gone: CancellationToken) {
        self.caller_gone.get_or_init(|| caller_gone);
    }

    /// For a query that reads something else for long.
    pub fn check_wanted(&self) -> Result<(), ViewError> {
        match self.caller_gone.get() {
            Some(gone) if gone.is_cancelled() => Err(ViewError::Abandoned),
            _ => Ok(()),
        }
    }

    pub fn get_bytes(&self, key: &[u8]) -> Result<Option<Vec<u8>>, ViewError> {
        self.check_wanted()?;
        match self.staged.get(key) {
            Some(staged) => Ok(staged.clone()),
            None => Ok(self.db.get_pinned_opt(key, &self.at_snapshot)?.map(|row| row.to_vec())),
        }
    }

    pub fn get<T: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<T>, ViewError> {
        self.get_bytes(key)?.map(|bytes| decode(&bytes)).transpose()
    }

    /// Visits the stored rows from `from` up to `until`, in key order, while `visit` says true.
    pub fn scan(
        &self,
        from: &[u8],
        until: &[u8],
        mut visit: impl FnMut(&[u8], &[u8]) -> Result<bool, ViewError>,
    ) -> Result<(), ViewError> {
        let mut options = ReadOptions::default();
        options.set_iterate_upper_bound(until);
        let mut rows = self.snapshot.raw_iterator_opt(options);
        rows.seek(from);
        while let Some((key, value)) = rows.item() {
            self.check_wanted()?;
            if !visit(key, value)? {
                break;
            }
            rows.next();
        }
        Ok(rows.status()?)
    }

    /// Every stored value whose key starts with `prefix`, in key order.
    pub fn all<T: DeserializeOwned>(&self, prefix: &[u8]) -> Result<Vec<T>, ViewError> {
        let mut values = Vec::new();
        self.scan(prefix, &prefix_end(prefix), |_, value| {
            decode(value).map(|value| values.push(value)).map(|()| true)
        })?;
        Ok(values)
    }

    /// Makes room to stage so many more rows.
    pub fn reserve(&mut self, rows: usize) {
        self.staged.reserve(rows);
    }

    pub fn put_bytes(&mut self, key: Vec<u8>, value: Vec<u8>) {
        self.staged.insert(key, Some(value));
    }

    pub fn put(&mut self, key: Vec<u8>, value: &impl Serialize) {
        self.encoded.clear();
        rmp_serde::encode::write(&mut self.encoded, value).expect("a row encodes into memory");
        self.put_bytes(key, self.encoded.clone());
    }

    /// For values that hold facts, which leave out what is absent and so need their field names.
    pub fn put_named(&mut self, key: Vec<u8>, value: &impl Serialize) {
        self.put_bytes(key, deedlog_chain::facts::encode(value));
    }

    pub fn delete(&mut self, key: Vec<u8>) {
        self.staged.insert(key, None);
    }

    /// Writes what is staged, atomically. There is no log: a crash takes rows and cursor back together.
    pub(crate) fn commit(self) -> Result<(), ViewError> {
        let sizes =
            self.staged.iter().map(|(key, value)| key.len() + value.as_ref().map_or(0, Vec::len));
        let mut batch = WriteBatch::with_capacity_bytes(sizes.map(|bytes| bytes + 8).sum());
        // RocksDB inserts keys fastest in order.
        let mut staged = Vec::from_iter(&self.staged);
        staged.sort_unstable_by_key(|(key, _)| *key);
        for (key, value) in staged {
            match value {
                Some(value) => batch.put(key, value),
                None => batch.delete(key),
            }
        }
        Ok(self.db.write_without_wal(batch)?)
    }
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, ViewError> {
    rmp_serde::from_slice(bytes).map_err(ViewError::damaged)
}

/// The first key past all that start with `prefix`, whose last byte is below 255.
pub fn prefix_end(prefix: &[u8]) -> Vec<u8> {
    let mut key = prefix.to_vec();
    if let Some(last) = key.last_mut() {
        *last += 1;
    }
    key
}
