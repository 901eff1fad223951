//! A data directory opened read-only, whether or not a node is running on it.

use std::ffi::OsString;
use std::fs;
use std::sync::Arc;

use deedlog_chain::{Claim, VerifierKey};
use tokio::sync::watch;

use crate::db::{self, Db};
use crate::{DataDir, Marks, OpenError, ReadError, Reader};

const ATTEMPTS: usize = 50;

/// The ledger as it stood when it was opened. No file is changed.
pub struct Snapshot {
    pub claim: Claim,
    pub reader: Reader,
}

impl Snapshot {
    pub fn open(dir: &DataDir) -> Result<Self, OpenError> {
        dir.check_finished()?;
        // A flush or a compaction between reading the manifest and the log would leave a gap.
        for _ in 0..ATTEMPTS {
            let before = manifests(dir);
            let opened = Self::open_once(dir);
            if manifests(dir) == before {
                return opened;
            }
        }
        Err(OpenError::InUse(dir.path().to_owned()))
    }

    /// The key that signed the checkpoint.
    pub fn signer(&self) -> Result<VerifierKey, ReadError> {
        self.reader.db.key_at(self.claim.checkpoint.size, &self.claim.first_key)
    }

    fn open_once(dir: &DataDir) -> Result<Self, OpenError> {
        // Read first, so that it cannot be ahead of the entries.
        let checkpoint = dir.read_checkpoint()?;
        let missing = || match &checkpoint {
            Some(latest) => {
                OpenError::RolledBack { signed: latest.size, size: deedlog_chain::Seq(0) }
            }
            None => OpenError::NoLedger(dir.path().to_owned()),
        };
        if !db::exists(&dir.ledger())? {
            return Err(missing());
        }
        let db = Arc::new(Db::open_read_only(&dir.ledger())?);
        let first_key = db.first_key()?.ok_or_else(missing)?;
        let checkpoint = checkpoint.ok_or_else(|| dir.bad_checkpoint("it is missing"))?;
        let size = db.last_seq()?;
        // An erasure made meanwhile is covered only by a later checkpoint.
        let checkpoint =
            dir.read_checkpoint()?.filter(|later| later.size <= size).unwrap_or(checkpoint);
        // What an interrupted update of a backup has added may cite erasures that it lacks.
        let is_updating =
            dir.updating_mark().try_exists().map_err(OpenError::io(dir.updating_mark()))?;
        let whole = is_updating.then(|| dir.backup_size()).transpose()?.flatten();
        let size = whole.map_or(size, |whole| whole.max(checkpoint.size).min(size));
        let (_, marks) = watch::channel(Marks {
            synced: size,
            committed: size,
            closed: true,
            ..Marks::default()
        });
        Ok(Self {
            claim: Claim { first_key, checkpoint, content_withheld: false, slice: None },
            reader: Reader { db, marks, uncommitted: false },
        })
    }
}

/// The names and sizes of RocksDB's manifests, which change whenever its set of files does.
fn manifests(dir: &DataDir) -> Vec<(OsString, u64)> {
    let files = fs::read_dir(dir.ledger()).into_iter().flatten().flatten();
    let manifests =
        files.filter(|file| file.file_name().as_encoded_bytes().starts_with(b"MANIFEST"));
    manifests.filter_map(|file| Some((file.file_name(), file.metadata().ok()?.len()))).collect()
}
