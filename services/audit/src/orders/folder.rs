//! The copies of one data directory's orders: a file each, under `orders/LEDGER/DIRECTORY`.
//!
//! Each data directory has a folder of its own, since a ledger may be restored beside itself.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use deedlog_chain::VerifierKey;
use deedlog_store::write_atomically;

use super::order::{Anchor, Order};

/// There while the folder is known to have every order. It holds their number.
const COMPLETE: &str = "complete";
const ENDING: &str = ".json";

pub(super) struct Folder(pub(super) PathBuf);

/// What a restore finds in one folder.
pub(super) struct Kept {
    pub(super) orders: Vec<Order>,
    /// Why there may have been more.
    pub(super) gap: Option<String>,
}

impl Folder {
    pub(super) fn new(recovery_dir: &Path, first_key: &VerifierKey, data_dir: &Path) -> Self {
        let name = short_hash(data_dir.as_os_str().as_encoded_bytes());
        Self(of_ledger(recovery_dir, first_key).join(name))
    }

    /// Those of every data directory that this ledger has had.
    pub(super) fn all(recovery_dir: &Path, first_key: &VerifierKey) -> io::Result<Vec<Self>> {
        match fs::read_dir(of_ledger(recovery_dir, first_key)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            folders => folders?.map(|folder| Ok(Self(folder?.path()))).collect(),
        }
    }

    pub(super) fn create(&self) -> io::Result<()> {
        if self.0.is_dir() {
            return Ok(());
        }
        DirBuilder::new().recursive(true).mode(0o700).create(&self.0)?;
        // As far up as the recovery directory itself.
        self.0.ancestors().take(4).try_for_each(|dir| File::open(dir)?.sync_all())
    }

    pub(super) fn file_names(&self) -> io::Result<HashSet<String>> {
        let mut names = HashSet::new();
        for file in fs::read_dir(&self.0)? {
            names.extend(file?.file_name().into_string().ok().filter(|it| it.ends_with(ENDING)));
        }
        Ok(names)
    }

    pub(super) fn save(&self, order: &Order) -> io::Result<()> {
        write_atomically(&self.0.join(file_name(&order.given_in)), &serde_json::to_vec(order)?)
    }

    pub(super) fn mark_complete(&self, count: usize) -> io::Result<()> {
        if self.complete_count() == Some(count) {
            return Ok(());
        }
        write_atomically(&self.0.join(COMPLETE), format!("{count}\n").as_bytes())
    }

    pub(super) fn mark_incomplete(&self) -> io::Result<()> {
        match fs::remove_file(self.0.join(COMPLETE)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed.and_then(|()| File::open(&self.0)?.sync_all()),
        }
    }

    /// Takes all that can be read.
    pub(super) fn read(&self) -> Kept {
        let place = self.0.display();
        let count = self.complete_count();
        let names = match self.file_names() {
            Ok(names) => names,
            Err(error) => {
                return Kept { orders: Vec::new(), gap: Some(format!("{place}: {error}")) };
            }
        };
        let mut kept = Kept { orders: Vec::new(), gap: None };
        if count.is_none_or(|count| names.len() < count) {
            kept.gap = Some(format!("{place} is not known to hold every order"));
        }
        for name in names {
            match self.read_order(&name) {
                Ok(order) => kept.orders.push(order),
                Err(error) => kept.gap = Some(format!("{place}/{name}: {error}")),
            }
        }
        kept
    }

    fn read_order(&self, name: &str) -> io::Result<Order> {
        Ok(serde_json::from_slice(&fs::read(self.0.join(name))?)?)
    }

    fn complete_count(&self) -> Option<usize> {
        fs::read_to_string(self.0.join(COMPLETE)).ok()?.trim().parse().ok()
    }
}

pub(super) fn file_name(given_in: &Anchor) -> String {
    format!("{}-{:.16}{ENDING}", given_in.seq, given_in.hash)
}

fn of_ledger(recovery_dir: &Path, first_key: &VerifierKey) -> PathBuf {
    recovery_dir.join("orders").join(short_hash(first_key.to_string().as_bytes()))
}

fn short_hash(bytes: &[u8]) -> String {
    format!("{:.16}", blake3::hash(bytes).to_hex().as_str())
}
