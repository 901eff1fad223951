//! Keeps the copies of a running node's orders up to date.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use deedlog_chain::Seq;
use deedlog_command::{Blocking, Error, SharedLedger};
use deedlog_events::recovery::Doubt;
use deedlog_store::{Reader, write_atomically};
use parking_lot::Mutex;

use super::folder::{Folder, file_name};
use super::order::{Anchor, Order, orders_from};
use crate::recorded_doubts;

/// In the data directory: the folders that have had its orders. A node's environment depends on
/// who started it, and a folder that was left behind would look complete.
const FOLDERS_FILE: &str = "order-folders.json";
const CHECK_EVERY: Duration = Duration::from_secs(5);

pub struct OrderCopies {
    ledger: SharedLedger,
    /// A member misses the orders that are given while it is down.
    is_alone: bool,
    copies: Mutex<Copies>,
    problem: Mutex<Option<String>>,
}

struct Copies {
    folders: Vec<Folder>,
    /// Those of `folders` that were ever written.
    written: Vec<PathBuf>,
    /// Every order that has been seen in the ledger, oldest first.
    orders: Vec<Anchor>,
}

impl OrderCopies {
    pub fn new(ledger: SharedLedger, recovery_dir: Option<PathBuf>) -> Arc<Self> {
        let dir = ledger.dir();
        let data_dir = fs::canonicalize(dir.path()).unwrap_or_else(|_| dir.path().to_owned());
        let own = recovery_dir.map(|place| Folder::new(&place, ledger.first_key(), &data_dir).0);
        let noted = fs::read(dir.path().join(FOLDERS_FILE)).unwrap_or_default();
        let mut written: Vec<PathBuf> = serde_json::from_slice(&noted).unwrap_or_default();
        // A copy of a data directory has the note too, and must leave the original's folders alone.
        written.retain(|path| {
            path.file_name() == own.as_ref().and_then(|own| own.file_name())
                && path.try_exists().unwrap_or(true)
        });
        let new = own.filter(|own| !written.contains(own));
        let folders = written.iter().cloned().chain(new).map(Folder).collect();
        Arc::new(Self {
            is_alone: ledger.leads(),
            copies: Mutex::new(Copies { folders, written, orders: Vec::new() }),
            problem: Mutex::default(),
            ledger,
        })
    }

    /// Why some folder is behind.
    pub fn problem(&self) -> Option<String> {
        self.problem.lock().clone()
    }

    /// Copies the orders given so far. A folder that cannot take them is marked incomplete, so it
    /// fails only where a restore would be misled.
    pub async fn update(self: &Arc<Self>) -> Result<(), Error> {
        self.blocking(Self::update_copies).await
    }

    /// For the orders that this node did not give itself, and those that could not be copied.
    pub async fn keep_updating(self: Arc<Self>) {
        let mut copied_through = None;
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            let head = Some(self.ledger.reader().head());
            if copied_through != head || self.problem().is_some() {
                copied_through = self.update().await.ok().and(head);
            }
        }
    }

    fn update_copies(&self) -> Result<(), Error> {
        let mut copies = self.copies.lock();
        let Copies { folders, written, orders } = &mut *copies;
        let from = orders.last().map_or(Seq(1), |last| last.seq.next());
        for order in orders_from(self.ledger.reader(), from)? {
            orders.push(order?.given_in);
        }
        let is_complete = self.is_alone
            && !recorded_doubts::standing(self.ledger.reader())?.contains(&Doubt::Restore);
        let mut problem = None;
        let mut outcome = Ok(());
        for folder in folders.iter() {
            let updated = self
                .begin_folder(folder, written)
                .and_then(|()| update(folder, orders, self.ledger.reader(), is_complete));
            let Err(error) = updated else { continue };
            let cause = format!("{}: {error}", folder.0.display());
            if written.contains(&folder.0) && folder.mark_incomplete().is_err() {
                outcome = Err(Error::Failed(format!(
                    "it is in force, but a restore would undo it, since it cannot be copied to {cause}. Mend that; the node will try again"
                )));
            }
            problem = Some(cause);
        }
        let before = std::mem::replace(&mut *self.problem.lock(), problem.clone());
        if let (None, Some(problem)) = (before, problem) {
            tracing::warn!(problem, "erasures, holds and revocations are not kept for a restore");
        }
        outcome
    }

    fn begin_folder(&self, folder: &Folder, written: &mut Vec<PathBuf>) -> io::Result<()> {
        folder.create()?;
        if !written.contains(&folder.0) {
            let all = [written.as_slice(), std::slice::from_ref(&folder.0)].concat();
            write_atomically(
                &self.ledger.dir().path().join(FOLDERS_FILE),
                &serde_json::to_vec(&all)?,
            )?;
            *written = all;
        }
        Ok(())
    }
}

fn update(
    folder: &Folder,
    orders: &[Anchor],
    ledger: &Reader,
    is_complete: bool,
) -> io::Result<()> {
    let mut names = folder.file_names()?;
    for given_in in orders {
        if names.insert(file_name(given_in))
            && let Some(order) = Order::at(ledger, given_in.seq).map_err(io::Error::other)?
        {
            folder.save(&order)?;
        }
    }
    if is_complete { folder.mark_complete(names.len()) } else { folder.mark_incomplete() }
}
