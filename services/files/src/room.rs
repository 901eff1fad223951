//! Keeps the store within its cap, and says how it stands.

use std::time::Instant;

use deedlog_client::proto::EvictFilesRequest;
use deedlog_events::{Id, time};
use serde::Serialize;

use crate::{Error, Machine, Store, shown};

/// Room is made once the store is this full, in hundredths of its cap, and until it is only that full.
const CROWDED: u64 = 90;
const ROOMY: u64 = 75;
/// Where holds, or one run, keep the store crowded, room is sought again only for a new run or after this time.
const PAUSE_US: i64 = 60 * 1_000_000;

#[derive(Serialize)]
pub struct Usage {
    pub store: Id,
    pub used_bytes: u64,
    pub max_bytes: u64,
    pub runs: usize,
    /// What the latest snapshots lack, in words.
    pub left_out: Vec<String>,
}

struct Crowding {
    size_bytes: u64,
    /// Whether a snapshot has just found no room for a file.
    is_full: bool,
}

impl Machine {
    /// Where the store is crowded, drops what nothing needs, and then the oldest runs. Says whether that freed any.
    pub(crate) async fn make_room(
        &self,
        current_run: &str,
        deadline: Instant,
    ) -> Result<bool, Error> {
        let run = current_run.to_owned();
        let Some(before) = self.with_store(move |store| store.crowding(&run)).await? else {
            return Ok(false);
        };
        let mut wanted_bytes = self.store.share(ROOMY);
        if before.is_full {
            wanted_bytes =
                wanted_bytes.min(before.size_bytes.saturating_sub(self.store.share(100 - CROWDED)));
        }
        let mut size = self.with_store(|store| store.drop_lists(&[])).await?;
        let mut runs = self.with_store(Store::idle_runs).await?.into_iter();
        // A sweep reads all of the store, so where single runs free little, several go at once.
        let mut round = 0;
        while size > wanted_bytes && runs.len() > 0 && Instant::now() < deadline {
            let mut dropped = Vec::new();
            for run in runs.by_ref().take(1 << (round / 4)) {
                dropped.extend(self.evict(run).await?);
            }
            if !dropped.is_empty() {
                size = self.with_store(move |store| store.drop_lists(&dropped)).await?;
                round += 1;
            }
        }
        let stuck_run = if size > wanted_bytes && runs.len() == 0 {
            current_run.to_owned()
        } else {
            String::new()
        };
        self.with_store(move |store| store.note_crowding(&stuck_run)).await?;
        Ok(size < before.size_bytes)
    }

    /// The run's lists, once the ledger says that they go. None where a hold keeps them.
    async fn evict(&self, run_id: String) -> Result<Vec<String>, Error> {
        let of = run_id.clone();
        let (lists, call_ids) = self.with_store(move |store| store.lists_of(&of)).await?;
        let request = EvictFilesRequest { token: self.store.token.clone(), run_id, call_ids };
        Ok(if self.node.evict_files(request).await?.is_held { Vec::new() } else { lists })
    }

    pub async fn usage(&self) -> Result<Usage, Error> {
        self.with_store(Store::usage).await
    }
}

impl Store {
    fn share(&self, hundredths: u64) -> u64 {
        self.limits.max_store_bytes() / 100 * hundredths
    }

    /// None where no room need be made, or none could be a moment ago.
    fn crowding(&self, run: &str) -> Result<Option<Crowding>, Error> {
        let size_bytes = self.size_bytes()?;
        // One file that is larger than the whole store is no reason to empty it.
        let may_be_full =
            size_bytes + self.limits.max_file_bytes().min(self.share(50)) > self.share(100);
        let is_full = may_be_full && self.open_trees_lack_room()?;
        if size_bytes < self.share(CROWDED) && !is_full {
            return Ok(None);
        }
        let is_paused = self.note::<String>("stuck_run")? == run
            && time::now_us() - self.note::<i64>("stuck_us")? < PAUSE_US;
        Ok((!is_paused).then_some(Crowding { size_bytes, is_full }))
    }

    fn open_trees_lack_room(&self) -> Result<bool, Error> {
        let open = self.open_calls()?;
        let mut lacking =
            self.trees()?.into_iter().filter(|tree| tree.omitted.for_lack_of_room > 0);
        Ok(lacking.any(|tree| {
            open.iter().flat_map(|call| &call.roots).any(|root| root.path == tree.path)
        }))
    }

    fn note_crowding(&self, stuck_run: &str) -> Result<(), Error> {
        self.write_unsynced(|| {
            self.set_note("stuck_run", stuck_run)?;
            self.set_note("stuck_us", time::now_us())
        })?;
        self.shrink()
    }

    /// Those with no open call, oldest first.
    fn idle_runs(&self) -> Result<Vec<String>, Error> {
        let open = self.open_calls()?;
        Ok(self
            .runs()?
            .into_iter()
            .filter(|run| open.iter().all(|call| call.run != *run))
            .collect())
    }

    /// Gives the size that is left.
    fn drop_lists(&self, lists: &[String]) -> Result<u64, Error> {
        self.write(|| {
            self.forget(lists)?;
            self.sweep(Default::default())
        })?;
        self.size_bytes()
    }

    fn usage(&self) -> Result<Usage, Error> {
        let mut left_out = Vec::new();
        for tree in self.trees()? {
            for (why, (count, example)) in &tree.omitted.left_out {
                let more =
                    if *count > 1 { format!(" and {} more", count - 1) } else { String::new() };
                left_out.push(format!("{}{more}: {}", shown(example), why.describe()));
            }
            if let count @ 1.. = tree.omitted.for_lack_of_room {
                left_out.push(format!(
                    "{count} in {}: the store is at snapshots.max_store_mb",
                    shown(&tree.path)
                ));
            }
        }
        left_out.sort();
        left_out.dedup();
        Ok(Usage {
            store: self.id(),
            used_bytes: self.size_bytes()?,
            max_bytes: self.limits.max_store_bytes(),
            runs: self.runs()?.len(),
            left_out,
        })
    }
}
