//! Changes to memory as they are made.

use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_command::{Caller, Change, Changes, Error, Pages};
use deedlog_engine::{Rows, ViewError};
use deedlog_events::memory::{MemoryEvent, State};
use deedlog_events::{Decoded, Event};
use deedlog_proto as proto;
use deedlog_proto::{MemoryItem, WatchMemoryRequest};
use futures::{StreamExt, TryStreamExt};

use crate::caller::MemoryCaller;
use crate::reader::MemoryReader;
use crate::view::{self, Revision};
use crate::{Memory, messages};

impl Memory {
    pub async fn watch(
        self: &Arc<Self>,
        caller: &Caller,
        request: WatchMemoryRequest,
    ) -> Result<Pages<MemoryItem>, Error> {
        self.watch_as(caller, request, |reader, revision| reader.item(revision))
    }

    pub async fn watch_revisions(
        self: &Arc<Self>,
        caller: &Caller,
        request: WatchMemoryRequest,
    ) -> Result<Pages<proto::Revision>, Error> {
        self.watch_as(caller, request, |reader, revision| reader.revision(revision))
    }

    /// For the node's own feed: the facts of every user and project, from the entries after `after`.
    pub async fn changes(&self, after: Seq) -> Result<Changes<MemoryItem>, Error> {
        self.changes_as(after, |revision, _| messages::item_facts(revision)).await
    }

    /// Like [`Self::changes`].
    pub async fn revision_changes(&self, after: Seq) -> Result<Changes<proto::Revision>, Error> {
        self.changes_as(after, |revision, event| {
            messages::revision_facts(revision, event.answered_by)
        })
        .await
    }

    /// Under the same visibility rule as any read.
    fn watch_as<T: Send + 'static>(
        self: &Arc<Self>,
        caller: &Caller,
        request: WatchMemoryRequest,
        show: fn(&MemoryReader<'_>, Revision) -> Result<T, Error>,
    ) -> Result<Pages<T>, Error> {
        let watcher = MemoryCaller::for_read(caller, request.identity)?;
        let this = Arc::clone(self);
        let pages = self.ledger.watch_decoded(caller, request.from_seq);
        let shown = pages.and_then(move |page| {
            let this = Arc::clone(&this);
            let watcher = Arc::clone(&watcher);
            let states = page.iter().filter_map(memory_event).flat_map(|event| &event.changes);
            let visible: Vec<State> =
                states.filter(|state| watcher.viewer.sees(&state.scope)).cloned().collect();
            async move {
                if visible.is_empty() {
                    return Ok(Vec::new());
                }
                this.read(&watcher, move |reader| {
                    let mut shown = Vec::new();
                    for revision in revisions_of(reader.rows, &visible)? {
                        if reader.shows(&revision.state)? {
                            shown.push(show(reader, revision)?);
                        }
                    }
                    Ok(shown)
                })
                .await
            }
        });
        Ok(shown.boxed())
    }

    async fn changes_as<T: Send + 'static>(
        &self,
        after: Seq,
        show: fn(Revision, &MemoryEvent) -> T,
    ) -> Result<Changes<T>, Error> {
        let mut page = self.ledger.decoded_after(after).await?;
        let through = page.last().map_or(after, |last| last.record.seq);
        page.retain(|entry| memory_event(entry).is_some());
        // A query would hurry the view's fold, for nothing.
        if page.is_empty() {
            return Ok(Changes { through, changes: Vec::new() });
        }
        let changes = self.view.query(move |rows| {
            let mut changes = Vec::new();
            for entry in &page {
                let Some(event) = memory_event(entry) else { continue };
                let revisions = revisions_of(rows, &event.changes)?.into_iter();
                changes.extend(Change::of(
                    entry,
                    revisions.map(|revision| show(revision, event)).collect(),
                ));
            }
            Ok(changes)
        });
        Ok(Changes { through, changes: changes.await? })
    }
}

fn memory_event(entry: &Decoded) -> Option<&MemoryEvent> {
    if let Event::Memory(event) = &entry.event { Some(event) } else { None }
}

fn revisions_of(rows: &Rows<'_>, states: &[State]) -> Result<Vec<Revision>, ViewError> {
    states
        .iter()
        .filter_map(|state| view::revision(rows, &state.id, state.revision).transpose())
        .collect()
}
