//! Erasure and the copies of content outside the node, on JetStream and with followers.

use std::time::Duration;

use deedlog_chain::{Content, Seq};
use deedlog_command::Error;
use deedlog_store::{Detail, Stored};
use tokio::time::timeout;

use super::{Erasure, lookup};

/// How long an erasure waits for the copies outside the node to go, before it says that they are owed.
const COPIES_WAIT: Duration = Duration::from_secs(10);

impl Erasure {
    /// Synced entries from `from` on, to be copied elsewhere: so without content that is about to
    /// be erased. Blocks on the disk.
    pub fn page_to_replicate(&self, from: Seq, limit: usize) -> Result<Vec<Stored>, Error> {
        let owed = lookup::owed(&self.ledger)?;
        let mut page = self.ledger.synced_reader().page(from, limit, Detail::Content)?;
        for Stored { entry, .. } in &mut page {
            if let Some((by, _)) =
                owed.iter().find(|(_, erased)| erased.seqs.contains(entry.record.seq))
            {
                entry.content = Content::Erased { by: *by };
            }
        }
        Ok(page)
    }

    /// Says which erasure the copies of content outside the node have been brought up to. Later
    /// ones are owed until then. With `None`, this node answers for no such copies.
    pub fn copies_erased_through(&self, erasure: Option<Seq>) {
        self.copies_erased.send_replace(erasure);
    }

    pub(super) async fn await_erased_copies(&self) -> Result<(), Error> {
        let last = self.ledger.owed_erasures()?.pop().unwrap_or_default();
        let mut erased = self.copies_erased.subscribe();
        let done = erased.wait_for(|through| through.is_none_or(|through| through >= last));
        let late = |_| Error::Busy("JetStream has not confirmed the deletion".into());
        timeout(COPIES_WAIT, done).await.map(drop).map_err(late)
    }
}
