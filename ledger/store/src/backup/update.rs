//! Brings an earlier backup up to date, in place. At each moment it is whole: as it was, or as it will be.

use std::fs;

use deedlog_chain::{Resumed, Seq, Verifier};
use rocksdb::WaitForCompactOptions;

use super::{BackupError, Original, read, save_changed};
use crate::db::{Db, Family};
use crate::dir::sync_parent;
use crate::ledger::Start;
use crate::signer::save;
use crate::{DataDir, Detail, Ledger, OpenError, Options, ReadError, Snapshot, WriteError};

/// Each update adds a table to each family. Once so many small ones have gathered at the end, they become one.
const SMALL_TABLES: usize = 32;
const SMALL_TABLE_BYTES: usize = 128 * 1024;

impl Original {
    /// Gives how many entries it had.
    pub(super) async fn update(
        &self,
        to: &DataDir,
        sealed_key: Option<&str>,
        progress: impl FnMut(Seq),
    ) -> Result<Seq, BackupError> {
        let earlier = Snapshot::open(to)?;
        let before = earlier.reader.head();
        if !self.extends(&earlier).map_err(OpenError::from)? {
            return Err(BackupError::OtherHistory(to.path().to_owned()));
        }
        let is_current = before == self.size()
            && earlier.claim.checkpoint.size >= self.snapshot.claim.checkpoint.size
            && earlier
                .reader
                .db
                .owed_erasures(earlier.claim.checkpoint.size)
                .map_err(OpenError::from)?
                .is_empty()
            && !to.updating_mark().exists();
        drop(earlier);
        if !is_current {
            self.add_entries(to, before, sealed_key, progress).await?;
        }
        if let Some(sealed) = sealed_key {
            save_changed(&to.sealed_key(), sealed)?;
        }
        // Older backups hold it in plain text.
        let plain_key = to.signing_key();
        if sealed_key.is_some() && plain_key.exists() {
            fs::remove_file(&plain_key).map_err(OpenError::io(plain_key))?;
        }
        Ok(before)
    }

    fn extends(&self, earlier: &Snapshot) -> Result<bool, ReadError> {
        let size = earlier.reader.head();
        Ok(earlier.claim.first_key == self.snapshot.claim.first_key
            && size <= self.size()
            && (size == Seq(0) || earlier.reader.hash(size)? == self.snapshot.reader.hash(size)?))
    }

    async fn add_entries(
        &self,
        to: &DataDir,
        before: Seq,
        sealed_key: Option<&str>,
        progress: impl FnMut(Seq),
    ) -> Result<(), BackupError> {
        // RocksDB's lock keeps a second update out.
        let copy =
            Ledger::start(to, Options::default(), Start::BackupOf(&self.snapshot.claim.first_key))?;
        if !to.updating_mark().exists() {
            Self::open(to)?.check_size()?;
            save(&to.updating_mark(), "")?;
        }
        // The key may change among the new entries, so for now there are both.
        let earlier_keys = read(&to.sealed_key())?.unwrap_or_default();
        if let Some(sealed) = sealed_key.filter(|sealed| !earlier_keys.contains(sealed)) {
            save(&to.sealed_key(), &format!("{earlier_keys}{sealed}"))?;
        }

        self.copy_after(before, self.verifier_after(before)?, &copy, to, progress).await?;
        if copy.reader().head() != self.size() {
            return Err(BackupError::OtherHistory(to.path().to_owned()));
        }
        save_changed(&to.backup_mark(), &format!("{}\n", self.size()))?;
        settle(copy)?;
        let mark = to.updating_mark();
        Ok(fs::remove_file(&mark)
            .and_then(|()| sync_parent(&mark))
            .map_err(OpenError::io(&mark))?)
    }

    /// What the backup has was verified when it was copied.
    fn verifier_after(&self, last: Seq) -> Result<Verifier, BackupError> {
        let Snapshot { claim, reader } = &self.snapshot;
        // A verifier must pass the checkpoint's entry itself.
        let resumed = |seq| {
            Ok::<_, ReadError>(Resumed {
                last: reader.get(seq, Detail::Facts)?,
                tree: reader.db.frontier(seq)?,
                key: reader.db.key_at(seq, &claim.first_key)?,
            })
        };
        let from = last.min(claim.checkpoint.size);
        let mut verifier = match from {
            Seq(0) => Verifier::new(claim.clone(), Default::default())?,
            _ => Verifier::resume(claim.clone(), resumed(from).map_err(ReadError::into_failure)?)?,
        };
        for stored in self.entries_after(from).take((last.0 - from.0) as usize) {
            verifier.push(&stored?.entry)?;
        }
        Ok(verifier)
    }
}

/// Removes what has been erased, and closes the copy with nothing left for the next opening to rewrite.
pub(super) fn settle(copy: Ledger) -> Result<(), WriteError> {
    copy.carry_out_erasures()?;
    let db = &copy.reader().db;
    db.flush()?;
    Family::IN_ORDER.into_iter().try_for_each(|family| merge_small_tables(db, family))?;
    Ok(db.rocks.wait_for_compact(&WaitForCompactOptions::default())?)
}

fn merge_small_tables(db: &Db, family: Family) -> Result<(), WriteError> {
    let tables = db.tables(family)?;
    let small = tables.iter().rev().take_while(|table| table.bytes < SMALL_TABLE_BYTES);
    match small.enumerate().last() {
        Some((later, first)) if later >= SMALL_TABLES => {
            db.compact(family, first.first, Seq(u64::MAX))
        }
        _ => Ok(()),
    }
}
