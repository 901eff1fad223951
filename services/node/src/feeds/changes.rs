//! What each entry did to a view, from facts alone. The same entries always give the same changes.

use std::sync::Arc;

use deedlog_chain::{Checkpoint, Hash, Seq};
use deedlog_events::memory::MemoryEvent;
use deedlog_store::{Detail, Stored};
use deedlog_views::memory::{self, Revision};
use deedlog_views::{Rows, ViewError};

use crate::activity::Shown;
use crate::memory::{Item, Step};
use crate::{Error, Node};

const PAGE_ENTRIES: usize = 1024;

/// The rows that one entry changed, as it left them.
pub struct Change<T> {
    pub seq: Seq,
    pub hash: Hash,
    pub rows: Vec<T>,
}

/// A page of the ledger, less the entries that changed nothing.
pub struct Changes<T> {
    /// The last entry that was read.
    pub through: Seq,
    pub changes: Vec<Change<T>>,
}

/// These show every user's and project's facts, and ask no caller: they are for the node's own feeds.
impl Node {
    pub async fn activity_changes(self: &Arc<Self>, after: Seq) -> Result<Changes<Shown>, Error> {
        let read =
            move |node: &Self| Ok(node.reader().page(after.next(), PAGE_ENTRIES, Detail::Facts)?);
        let page = self.blocking(read).await?;
        let through = page.last().map_or(after, |last| last.record.seq);
        let changed = self.rows_changed_by(page).await?.into_iter();
        let changes = changed.filter_map(|(entry, rows)| {
            Change::of(&entry, rows.into_iter().map(Shown::facts).collect())
        });
        Ok(Changes { through, changes: changes.collect() })
    }

    pub async fn memory_changes(self: &Arc<Self>, after: Seq) -> Result<Changes<Item>, Error> {
        self.revised(after, |revision, _| Item {
            revision,
            texts: None,
            expired: false,
            score: None,
        })
        .await
    }

    pub async fn revision_changes(self: &Arc<Self>, after: Seq) -> Result<Changes<Step>, Error> {
        self.revised(after, |revision, event| Step {
            revision,
            before: None,
            after: None,
            reason: None,
            answered_by: event.answered_by,
        })
        .await
    }

    /// The last checkpoint that was signed. It signs none.
    pub async fn last_checkpoint(self: &Arc<Self>) -> Result<Checkpoint, Error> {
        self.blocking(|node| Ok(node.ledger.signed().1)).await
    }

    async fn revised<T: Send + 'static>(
        self: &Arc<Self>,
        after: Seq,
        show: fn(Revision, &MemoryEvent) -> T,
    ) -> Result<Changes<T>, Error> {
        let read = move |node: &Self| {
            let mut page = node.reader().page(after.next(), PAGE_ENTRIES, Detail::Facts)?;
            let through = page.last().map_or(after, |last| last.record.seq);
            page.retain(|entry| MemoryEvent::of(&entry.record).is_some());
            Ok((through, page))
        };
        let (through, page) = self.blocking(read).await?;
        // A query would hurry the view's fold, for nothing.
        if page.is_empty() {
            return Ok(Changes { through, changes: Vec::new() });
        }
        let look_up = move |rows: &Rows<'_>| {
            let mut changes = Vec::new();
            for entry in &page {
                let Some(event) = MemoryEvent::of(&entry.record) else { continue };
                let revisions = event.changes.iter().filter_map(|state| {
                    memory::revision(rows, &state.id, state.revision).transpose()
                });
                let shown = revisions.map(|revision| Ok(show(revision?, &event)));
                changes.extend(Change::of(entry, shown.collect::<Result<_, ViewError>>()?));
            }
            Ok(changes)
        };
        Ok(Changes { through, changes: self.views.query(&self.views.memory, look_up).await? })
    }
}

impl<T> Change<T> {
    fn of(entry: &Stored, rows: Vec<T>) -> Option<Self> {
        (!rows.is_empty()).then_some(Self { seq: entry.record.seq, hash: entry.hash, rows })
    }
}
