//! The RocksDB column families, their options and their keys. `docs/format.md` has the table.

use std::path::Path;

use deedlog_chain::tree::Subtree;
use deedlog_chain::{FORMAT_VERSION, Seq, VerifierKey};
use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, Cache, ColumnFamily, ColumnFamilyDescriptor, DB,
    DBCompactionStyle, DBCompressionType, DBRecoveryMode, LogLevel, UniversalCompactOptions,
    WriteBatch, WriteOptions,
};

use crate::compression::Compression;
use crate::erase::REWRITERS;
use crate::log_check::{BlankEnd, check_logs};
use crate::{OpenError, ReadError, share_of_files};

/// Subtrees below this level are recomputed from entry hashes rather than stored.
pub(crate) const LOWEST_STORED_LEVEL: u8 = 6;

const FORMAT_KEY: &[u8] = b"format";
const FIRST_KEY_KEY: &[u8] = b"first_verifier_key";
const MIB: usize = 1024 * 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Records,
    Contents,
    Ids,
    Streams,
    Tree,
}

impl Family {
    pub(crate) const ALL: [Self; 5] =
        [Self::Records, Self::Contents, Self::Ids, Self::Streams, Self::Tree];

    /// Those whose new keys always go at the end.
    pub(crate) const IN_ORDER: [Self; 3] = [Self::Records, Self::Contents, Self::Tree];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Records => "records",
            Self::Contents => "contents",
            Self::Ids => "ids",
            Self::Streams => "streams",
            Self::Tree => "tree",
        }
    }

    fn descriptor(
        self,
        cache: &Cache,
        Tuning { compression, is_backup }: Tuning,
    ) -> ColumnFamilyDescriptor {
        // Indexes and filters live in the cache, in partitions, so memory does not grow with the ledger.
        let mut table = BlockBasedOptions::default();
        table.set_block_cache(cache);
        table.set_cache_index_and_filter_blocks(true);
        table.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
        let mut options = rocksdb::Options::default();
        options.set_write_buffer_size(16 * MIB);
        options.set_compression_type(if compression {
            DBCompressionType::Lz4
        } else {
            DBCompressionType::None
        });
        // A small first level keeps what each compaction of the indexes rewrites small.
        options.set_max_bytes_for_level_base(32 * MIB as u64);
        options.set_target_file_size_base(16 * MIB as u64);
        match self {
            Self::Records => table.set_block_size(16 * 1024),
            // With a third, appends go on while the second waits to be compressed.
            Self::Contents => options.set_max_write_buffer_number(3),
            Self::Ids => {
                table.set_bloom_filter(10.0, false);
                table.set_partition_filters(true);
                options.set_memtable_prefix_bloom_ratio(0.05);
                options.set_memtable_whole_key_filtering(true);
            }
            Self::Streams | Self::Tree => {}
        }
        if is_backup && !Self::IN_ORDER.contains(&self) {
            // New keys lie among all the old ones. This merges only tables of about the same size.
            let mut merging = UniversalCompactOptions::default();
            merging.set_max_size_amplification_percent(i32::MAX);
            options.set_compaction_style(DBCompactionStyle::Universal);
            options.set_universal_compaction_options(&merging);
            options.set_level_zero_file_num_compaction_trigger(16);
        }
        options.set_block_based_table_factory(&table);
        if compression && self == Self::Contents {
            options = Compression::Strong.applied_to(&options);
        }
        ColumnFamilyDescriptor::new(self.name(), options)
    }
}

/// A seq that the store keeps beside the entries. One that was never put is 0.
#[derive(Clone, Copy)]
pub(crate) enum Note {
    /// The last erasure whose removal is complete.
    ErasedThrough,
    /// The committed mark as of the last write, where it is not the synced one.
    Committed,
    /// The lowest seq cut back since the last erasure, whose content old files may still hold.
    CutFrom,
    /// The last erasure that a copied entry cites.
    Cited,
}

impl Note {
    fn key(self) -> &'static str {
        match self {
            Self::ErasedThrough => "erased_through",
            Self::Committed => "committed",
            Self::CutFrom => "cut_from",
            Self::Cited => "cited_erasure",
        }
    }

    pub(crate) fn put(self, batch: &mut WriteBatch, seq: Seq) {
        batch.put(self.key(), seq_key(seq));
    }
}

/// A table file of a family whose keys begin with a seq.
pub(crate) struct Table {
    pub(crate) first: Seq,
    pub(crate) last: Seq,
    pub(crate) bytes: usize,
}

/// How a database keeps its tables.
#[derive(Clone, Copy)]
pub(crate) struct Tuning {
    pub(crate) compression: bool,
    /// Whether large tables should stay as they are, at the cost of slower lookups.
    pub(crate) is_backup: bool,
}

const USUAL_TUNING: Tuning = Tuning { compression: true, is_backup: false };

pub(crate) struct Db {
    pub(crate) rocks: DB,
}

impl Db {
    pub(crate) fn open(path: &Path, tuning: Tuning) -> Result<Self, OpenError> {
        check_openable(path)?.iter().try_for_each(BlankEnd::cut_off)?;
        let (mut options, families) = options(tuning);
        options.create_if_missing(true);
        options.create_missing_column_families(true);
        options.set_max_open_files(share_of_files(4, 512));
        // Each shard rounds its part of that limit up.
        options.set_table_cache_num_shard_bits(2);
        match DB::open_cf_descriptors(&options, path, families) {
            Ok(rocks) => Ok(Self { rocks }),
            Err(error) if is_lock_taken(error.as_ref()) => Err(OpenError::InUse(path.to_owned())),
            Err(error) => Err(error.into()),
        }
    }

    /// Opens every table file at once, so that a running node's compactions cannot take them away.
    pub(crate) fn open_read_only(path: &Path) -> Result<Self, OpenError> {
        check_openable(path)?;
        let (mut options, families) = options(USUAL_TUNING);
        // It is read from end to end, which the kernel's read-ahead makes twice as fast from disk.
        options.set_advise_random_on_open(false);
        Ok(Self { rocks: DB::open_cf_descriptors_read_only(&options, path, families, false)? })
    }

    pub(crate) fn family(&self, family: Family) -> &ColumnFamily {
        self.rocks.cf_handle(family.name()).expect("every family is opened")
    }

    /// In the order of their keys.
    pub(crate) fn tables(&self, family: Family) -> Result<Vec<Table>, rocksdb::Error> {
        let seq = |key: Option<Vec<u8>>| decode_seq(key?.get(..8)?);
        let files = self
            .rocks
            .live_files()?
            .into_iter()
            .filter(|file| file.column_family_name == family.name());
        let mut tables: Vec<Table> = files
            .filter_map(|file| {
                Some(Table {
                    first: seq(file.start_key)?,
                    last: seq(file.end_key)?,
                    bytes: file.size,
                })
            })
            .collect();
        tables.sort_by_key(|table| table.first);
        Ok(tables)
    }

    pub(crate) fn note(&self, note: Note) -> Result<Seq, ReadError> {
        Ok(self.rocks.get(note.key())?.and_then(|bytes| decode_seq(&bytes)).unwrap_or_default())
    }

    pub(crate) fn write_synced(&self, batch: WriteBatch) -> Result<(), rocksdb::Error> {
        let mut options = WriteOptions::default();
        options.set_sync(true);
        self.rocks.write_opt(batch, &options)
    }

    /// For what is acknowledged. Once this returns, it and all before it survive a loss of power.
    pub(crate) fn write_durably(&self, batch: WriteBatch) -> Result<(), String> {
        self.write_synced(batch).map_err(rocksdb::Error::into_string)?;
        deedlog_platform::finish_sync(self.rocks.path()).map_err(|error| error.to_string())
    }

    /// Moves all that is in the write-ahead log to table files.
    pub(crate) fn flush(&self) -> Result<(), rocksdb::Error> {
        self.rocks.flush()?;
        Family::ALL.into_iter().try_for_each(|family| self.rocks.flush_cf(self.family(family)))
    }

    /// Tables are compressed, and the log is not. A short one is not worth the syncs.
    pub(crate) fn flush_long_log(&self) -> Result<(), rocksdb::Error> {
        let unflushed = self.rocks.property_int_value_cf(
            self.family(Family::Contents),
            "rocksdb.cur-size-all-mem-tables",
        )?;
        if unflushed > Some(MIB as u64) { self.flush() } else { Ok(()) }
    }

    /// The ledger's first key, or none where it was never initialised. Refuses a newer format.
    pub(crate) fn first_key(&self) -> Result<Option<VerifierKey>, OpenError> {
        let Some(format) = self.rocks.get(FORMAT_KEY)? else { return Ok(None) };
        match decode_seq(&format) {
            Some(Seq(FORMAT_VERSION)) => {}
            Some(Seq(newer)) => return Err(OpenError::NewerFormat(newer)),
            None => return Err(OpenError::Damaged("its format version is unreadable".into())),
        }
        let text = self.rocks.get(FIRST_KEY_KEY)?.and_then(|bytes| String::from_utf8(bytes).ok());
        let key = text.and_then(|text| text.parse().ok());
        key.map(Some).ok_or_else(|| OpenError::Damaged("its first key is unreadable".into()))
    }

    pub(crate) fn initialise(&self, first_key: &VerifierKey) -> Result<(), rocksdb::Error> {
        let mut batch = WriteBatch::default();
        batch.put(FORMAT_KEY, FORMAT_VERSION.to_be_bytes());
        batch.put(FIRST_KEY_KEY, first_key.to_string());
        self.write_synced(batch)
    }
}

/// Whether RocksDB found its lock held, and did not merely fail to open that file.
fn is_lock_taken(error: &str) -> bool {
    error.contains("/LOCK: ") && !error.contains("open a file for lock")
}

pub(crate) fn exists(path: &Path) -> Result<bool, OpenError> {
    path.join("CURRENT").try_exists().map_err(OpenError::io(path))
}

/// Refuses, before any file is changed, a database that RocksDB would start afresh or add families to.
fn check_openable(path: &Path) -> Result<Vec<BlankEnd>, OpenError> {
    if !exists(path)? {
        let mut files = std::fs::read_dir(path).into_iter().flatten().flatten();
        if files.any(|file| file.path().extension().is_some_and(|end| end == "sst" || end == "log"))
        {
            return Err(OpenError::Damaged("its file CURRENT is missing".into()));
        }
        return Ok(Vec::new());
    }
    let blank_ends = check_logs(path)?;
    let (options, _) = options(USUAL_TUNING);
    let families = DB::list_cf(&options, path)?;
    let ours =
        [rocksdb::DEFAULT_COLUMN_FAMILY_NAME].into_iter().chain(Family::ALL.map(Family::name));
    if !families.iter().eq(ours) {
        // Every format keeps its version in the default family.
        let rocks = DB::open_for_read_only(&options, path, false)?;
        Db { rocks }.first_key()?;
    }
    Ok(blank_ends)
}

/// RocksDB would reserve 64 MB of the disk for each log, and 4 MB for each manifest.
pub fn without_reserved_room() -> rocksdb::Options {
    rocksdb::Options::default()
        .get_options_from_string("allow_fallocate=false")
        .expect("RocksDB knows the option")
}

fn options(tuning: Tuning) -> (rocksdb::Options, [ColumnFamilyDescriptor; 5]) {
    let mut options = without_reserved_room();
    // The default mode would silently drop all that follows damage in the middle of the log.
    options.set_wal_recovery_mode(DBRecoveryMode::TolerateCorruptedTailRecords);
    options.set_max_total_wal_size(64 * MIB as u64);
    options.set_allow_concurrent_memtable_write(false);
    options.set_log_level(LogLevel::Warn);
    options.set_keep_log_file_num(2);
    options.set_max_file_opening_threads(2);
    // One of them is for flushes.
    options.set_max_background_jobs(REWRITERS as i32 + 1);
    let cache = Cache::new_lru_cache(32 * MIB);
    (options, Family::ALL.map(|family| family.descriptor(&cache, tuning)))
}

pub(crate) fn seq_key(seq: Seq) -> [u8; 8] {
    seq.0.to_be_bytes()
}

pub(crate) fn decode_seq(bytes: &[u8]) -> Option<Seq> {
    Some(Seq(u64::from_be_bytes(bytes.try_into().ok()?)))
}

pub(crate) fn id_key(actor: &str, id: &str) -> Vec<u8> {
    [actor.as_bytes(), b"\0", id.as_bytes()].concat()
}

pub(crate) fn stream_key(stream: &str, seq: Seq) -> Vec<u8> {
    [stream.as_bytes(), b"\0", &seq_key(seq)].concat()
}

/// Ordered by the last entry that the subtree covers, so that new keys always go at the end.
pub(crate) fn tree_key(subtree: Subtree) -> Vec<u8> {
    [&seq_key(Seq((subtree.index + 1) << subtree.level))[..], &[subtree.level]].concat()
}
