//! Keeps the search index at the ledger's head, and on disk.

use std::sync::Arc;

use deedlog_command::{Blocking, Error};

use crate::caller::MemoryCaller;
use crate::{Memory, index};

impl Memory {
    /// Runs until it is dropped.
    pub async fn keep_index(self: Arc<Self>) {
        loop {
            let _ = tokio::time::timeout(index::SAVE_EVERY, self.index.crowded.notified()).await;
            if let Err(error) = self.save_index().await {
                tracing::debug!(%error, "cannot save the memory index");
            }
        }
    }

    /// Commands wait meanwhile, so that none is decided against an index that is half filled.
    pub async fn rebuild_index(self: &Arc<Self>) -> Result<(), Error> {
        let _command_guard = self.command_lock.write().await;
        self.blocking(|this| this.index.clear(&this.ledger)).await?;
        self.save_index().await
    }

    /// Returns once the index on disk has every text so far, and none that is erased.
    pub async fn save_index(self: &Arc<Self>) -> Result<(), Error> {
        self.read(&MemoryCaller::owner(), |reader| {
            reader.index.catch_up(reader.rows, reader.ledger)?.save().map_err(index::failed)
        })
        .await
    }
}
