//! How new tables of content are compressed. Each block of a table says how it was, so both ways can be read.

use std::time::{Duration, Instant};

use crate::Link;
use crate::db::{Db, Family};

/// The choice is made again after so much content.
const SAMPLE_BYTES: usize = 4 << 20;
/// A sample is a flood if it arrives within this time, in entries of no more than this size on average.
const FLOOD_TIME: Duration = Duration::from_secs(2);
const FLOOD_ENTRY_BYTES: usize = 1024;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Compression {
    /// For source text, and all that comes at the pace of agents.
    Strong,
    /// For a flood of small events, which zstd would slow by a third.
    Quick,
}

impl Compression {
    fn options(self) -> [(&'static str, &'static str); 3] {
        let (kind, level, blocks) = match self {
            Self::Strong => ("kZSTD", "{level=5}", "{block_size=49152}"),
            Self::Quick => ("kLZ4Compression", "{level=-8}", "{block_size=16384}"),
        };
        [("compression", kind), ("compression_opts", level), ("block_based_table_factory", blocks)]
    }

    pub(crate) fn applied_to(self, options: &rocksdb::Options) -> rocksdb::Options {
        let text = self.options().map(|(name, value)| format!("{name}={value}")).join(";");
        options.clone().get_options_from_string(text).expect("RocksDB knows the options")
    }
}

/// Watches what is written, and fits the compression to it.
pub(crate) struct Chooser {
    current: Compression,
    began: Instant,
    entries: usize,
    bytes: usize,
}

impl Chooser {
    pub(crate) fn new() -> Self {
        Self { current: Compression::Strong, began: Instant::now(), entries: 0, bytes: 0 }
    }

    pub(crate) fn heed(&mut self, links: &[Link], db: &Db) {
        let contents = links.iter().filter_map(|link| link.content.bytes());
        self.bytes += contents.clone().map(|content| content.len()).sum::<usize>();
        self.entries += contents.count();
        if self.bytes < SAMPLE_BYTES {
            return;
        }
        let is_flood =
            self.began.elapsed() < FLOOD_TIME && self.bytes <= self.entries * FLOOD_ENTRY_BYTES;
        let wanted = if is_flood { Compression::Quick } else { Compression::Strong };
        if wanted != self.current
            && let Err(error) =
                db.rocks.set_options_cf(db.family(Family::Contents), &wanted.options())
        {
            tracing::warn!(%error, "the ledger's compression stays as it is");
        }
        *self = Self { current: wanted, ..Self::new() };
    }
}
