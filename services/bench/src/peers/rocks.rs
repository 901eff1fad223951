//! Bare RocksDB in this process, with a thread for each writer: no network, chain or check.

use std::hint::black_box;
use std::path::Path;
use std::thread;
use std::time::Instant;

use anyhow::{Result, anyhow};
use bytes::Bytes;
use rocksdb::{DB, DBCompressionType, Options, WriteBatch, WriteOptions};

use crate::load::{Load, Timing};
use crate::measure::Latencies;
use crate::scratch::Scratch;

const CONTENT: u8 = b'c';
/// About the size of a deedlog record with no facts.
const RECORD_BYTES: usize = 150;

/// Adds the keys of the event with this number.
pub(super) type Layout = fn(&mut WriteBatch, usize, &[u8]);

pub(super) fn one_key(batch: &mut WriteBatch, number: usize, content: &[u8]) {
    batch.put(key(CONTENT, number), content);
}

/// Content, a record, and an id that leads to them. Ids ascend, as ULIDs do.
pub(super) fn three_keys(batch: &mut WriteBatch, number: usize, content: &[u8]) {
    one_key(batch, number, content);
    batch.put(key(b'r', number), &content[..RECORD_BYTES]);
    batch.put(key(b'i', number), number.to_be_bytes());
}

fn key(table: u8, number: usize) -> [u8; 9] {
    let mut key = [table; 9];
    key[1..].copy_from_slice(&(number as u64).to_be_bytes());
    key
}

pub(super) fn append(load: Load, contents: &[Bytes], layout: Layout) -> Result<(Timing, u64)> {
    let scratch = Scratch::new()?;
    let mut options = Options::default();
    options.create_if_missing(true);
    options.set_compression_type(DBCompressionType::Lz4);
    let db = DB::open(&options, scratch.file("db"))?;

    // The writers take turns in the numbering, so that keys arrive nearly in order, as in a log.
    let write = |writer: usize| -> Result<Latencies> {
        let mut synced = WriteOptions::default();
        synced.set_sync(true);
        let requests = contents.chunks(load.batch).enumerate().skip(writer).step_by(load.writers);
        let timed = requests.map(|(request, contents)| {
            let began = Instant::now();
            let mut batch = WriteBatch::default();
            for (number, content) in (request * load.batch..).zip(contents) {
                layout(&mut batch, number, content);
            }
            db.write_opt(batch, &synced)?;
            Ok(began.elapsed())
        });
        timed.collect()
    };
    let began = Instant::now();
    let latencies = thread::scope(|scope| {
        let writers = Vec::from_iter((0..load.writers).map(|own| scope.spawn(move || write(own))));
        let ended = writers.into_iter().map(|writer| writer.join());
        ended.map(|end| end.map_err(|_| anyhow!("a writer panicked"))?).collect::<Result<_>>()
    })?;
    let timing = load.timing(began.elapsed(), latencies);

    let mut held = 0;
    for (number, content) in contents.iter().enumerate() {
        let found = db.get_pinned(key(CONTENT, number))?;
        held += u64::from(found.is_some_and(|found| *found == **content));
    }
    Ok((timing, held))
}

/// Hashes every value of a database once, on one thread, and gives how many bytes that was.
pub(crate) fn scan(folder: &Path) -> Result<usize> {
    let options = Options::default();
    let mut bytes = 0;
    let families = DB::list_cf(&options, folder)?;
    let db = DB::open_cf_for_read_only(&options, folder, &families, false)?;
    for family in families.iter().filter_map(|name| db.cf_handle(name)) {
        let mut rows = db.raw_iterator_cf(&family);
        rows.seek_to_first();
        while let Some(value) = rows.value() {
            black_box(blake3::hash(value));
            bytes += value.len();
            rows.next();
        }
        rows.status()?;
    }
    Ok(bytes)
}
