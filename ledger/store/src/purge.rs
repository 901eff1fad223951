//! Rids the database's files of the old versions of rewritten blocks.
//!
//! RocksDB only logs a deletion that fails. So what is left is found by looking at the folder, which
//! gives the same answer after a restart.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::Duration;
use std::{fs, io};

use deedlog_chain::Seq;
use rocksdb::{BottommostLevelCompaction, CompactOptions};

use crate::WriteError;
use crate::db::{Db, Family, seq_key};

const POLL: Duration = Duration::from_millis(2);

impl Db {
    /// When this returns, no log that was flushed and no table that was compacted is on the disk.
    pub(crate) fn remove_obsolete_files(&self) -> Result<(), WriteError> {
        let mut obsolete = self.obsolete_tables()?;
        // A table file stays while a read that began before it was replaced may still open it.
        while obsolete.iter().any(|path| path.exists()) && self.has_old_versions()? {
            sleep(POLL);
        }
        obsolete.extend(self.obsolete_logs()?);
        obsolete.into_iter().try_for_each(remove)
    }

    /// Rewrites the tables that hold the keys from `first` to `last`, without old versions.
    pub(crate) fn compact(&self, family: Family, first: Seq, last: Seq) -> Result<(), WriteError> {
        let failures_before = self.property("rocksdb.background-errors")?;
        let mut options = CompactOptions::default();
        options.set_exclusive_manual_compaction(false);
        options.set_bottommost_level_compaction(BottommostLevelCompaction::ForceOptimized);
        self.rocks.compact_range_cf_opt(
            self.family(family),
            Some(seq_key(first)),
            Some(seq_key(last)),
            &options,
        );
        // A failed compaction reports nothing itself.
        if self.property("rocksdb.background-errors")? != failures_before {
            return Err(WriteError::NotRewritten);
        }
        Ok(())
    }

    /// The table files that are no part of the database, and never will be.
    fn obsolete_tables(&self) -> Result<Vec<PathBuf>, WriteError> {
        let listed = self.numbered_files(".sst")?;
        let highest = listed.iter().map(|(number, _)| *number).max().unwrap_or_default();
        // A file that is still being written is not live yet. This is the lowest number that one may have.
        while self.property("rocksdb.min-obsolete-sst-number-to-keep")? <= highest {
            sleep(POLL);
        }
        let live = self.rocks.live_files()?;
        let live: BTreeSet<u64> = (live.iter())
            .filter_map(|file| number_of(file.name.trim_start_matches('/'), ".sst"))
            .collect();
        let obsolete = listed.into_iter().filter(|(number, _)| !live.contains(number));
        Ok(obsolete.map(|(_, path)| path).collect())
    }

    fn obsolete_logs(&self) -> Result<Vec<PathBuf>, WriteError> {
        let first_needed = self.property("rocksdb.min-log-number-to-keep")?;
        let listed = self.numbered_files(".log")?.into_iter();
        Ok(listed.filter(|(number, _)| *number < first_needed).map(|(_, path)| path).collect())
    }

    fn has_old_versions(&self) -> Result<bool, WriteError> {
        const VERSIONS: &str = "rocksdb.num-live-versions";
        for family in Family::ALL {
            if self.rocks.property_int_value_cf(self.family(family), VERSIONS)? > Some(1) {
                return Ok(true);
            }
        }
        Ok(self.property(VERSIONS)? > 1)
    }

    fn numbered_files(&self, ending: &str) -> Result<Vec<(u64, PathBuf)>, WriteError> {
        let dir = self.rocks.path();
        let files = fs::read_dir(dir).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let files = files.map_err(|source| WriteError::File { path: dir.to_owned(), source })?;
        let numbered = |file: &fs::DirEntry| {
            Some((number_of(file.file_name().to_str()?, ending)?, file.path()))
        };
        Ok(files.iter().filter_map(numbered).collect())
    }

    fn property(&self, name: &str) -> Result<u64, WriteError> {
        Ok(self.rocks.property_int_value(name)?.expect("RocksDB knows the property"))
    }
}

fn number_of(file_name: &str, ending: &str) -> Option<u64> {
    file_name.strip_suffix(ending)?.parse().ok()
}

pub(crate) fn remove(path: PathBuf) -> Result<(), WriteError> {
    match fs::remove_file(&path) {
        Err(source) if source.kind() != io::ErrorKind::NotFound => {
            Err(WriteError::File { path, source })
        }
        _ => Ok(()),
    }
}
