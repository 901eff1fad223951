//! Erasure and the copies of content outside the node, on brokers and with other members.

use std::time::Duration;

use deedlog_chain::kinds::Erased;
use deedlog_chain::{Content, Seq};
use deedlog_command::Error;
use deedlog_store::{Detail, Stored};
use tokio::time::timeout;

use super::{Erasure, lookup};

/// How long an erasure waits for the places that answer, before it says that they still owe it.
const CONFIRM_WAIT: Duration = Duration::from_secs(30);

/// A place outside the node that content reaches.
#[derive(Debug, Clone, PartialEq)]
pub struct Holder {
    /// Its name, and why it may be behind.
    pub description: String,
    /// The last erasure that it has confirmed.
    pub erased_through: Seq,
    /// Whether it is known not to answer, so that waiting for it is of no use.
    pub is_away: bool,
}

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

    /// Names the places that this node answers for while it leads.
    pub fn set_holders(&self, holders: Vec<Holder>) {
        self.holders.send_if_modified(|known| std::mem::replace(known, holders) != *known);
    }

    /// How many erasures may still have content on a disk, here or with a holder.
    pub fn owed_anywhere(&self) -> usize {
        let elsewhere = self.owing().into_iter().map(|holder| self.unconfirmed_by(&holder));
        elsewhere.fold(self.owed(), usize::max)
    }

    /// The holders that have not confirmed every erasure.
    pub fn still_owing(&self) -> Vec<String> {
        self.owing().into_iter().map(|holder| holder.description).collect()
    }

    /// Waits for the holders to confirm the erasures through entry `last`, and gives those that do not.
    pub(super) async fn await_holders(&self, last: Seq) -> Vec<String> {
        let is_behind = |holder: &&Holder| holder.erased_through < last;
        let mut holders = self.holders.subscribe();
        let settled = holders.wait_for(|all| all.iter().filter(is_behind).all(|it| it.is_away));
        let _ = timeout(CONFIRM_WAIT, settled).await;
        holders.borrow().iter().filter(is_behind).map(|it| it.description.clone()).collect()
    }

    fn owing(&self) -> Vec<Holder> {
        let mut holders = self.holders.borrow().clone();
        holders.retain(|holder| self.ledger.leads() && self.unconfirmed_by(holder) > 0);
        holders
    }

    fn unconfirmed_by(&self, holder: &Holder) -> usize {
        let from = holder.erased_through.next();
        self.ledger.reader().stream(Erased::STREAM, from, usize::MAX).map_or(0, |seqs| seqs.len())
    }
}
