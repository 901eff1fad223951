//! Changes to memory as they are made, under the same visibility rule as any read.

use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_events::identity::Principal;
use deedlog_events::memory::MemoryEvent;
use deedlog_store::Detail;
use deedlog_views::memory::{self, Revision};
use futures::{Stream, TryStreamExt};

use super::desk::Desk;
use super::{Asker, Identity, Item, Step};
use crate::{Error, Node};

impl Node {
    pub fn watch_memories(
        self: &Arc<Self>,
        caller: &Principal,
        identity: Identity,
        from: Option<Seq>,
    ) -> Result<impl Stream<Item = Result<Vec<Item>, Error>> + use<>, Error> {
        self.watch_changes(caller, identity, from, |desk, revision| desk.item(revision))
    }

    pub fn watch_revisions(
        self: &Arc<Self>,
        caller: &Principal,
        identity: Identity,
        from: Option<Seq>,
    ) -> Result<impl Stream<Item = Result<Vec<Step>, Error>> + use<>, Error> {
        self.watch_changes(caller, identity, from, |desk, revision| desk.step(revision))
    }

    fn watch_changes<T: Send + 'static>(
        self: &Arc<Self>,
        caller: &Principal,
        identity: Identity,
        from: Option<Seq>,
        show: fn(&Desk<'_>, Revision) -> Result<T, Error>,
    ) -> Result<impl Stream<Item = Result<Vec<T>, Error>> + use<T>, Error> {
        let (node, asker) = (Arc::clone(self), Arc::new(Asker::reader(caller, identity)?));
        let pages = self.follow(caller, from.unwrap_or(self.reader().head().next()), Detail::Facts);
        Ok(pages.and_then(move |page| {
            let (node, asker) = (Arc::clone(&node), Arc::clone(&asker));
            let changes = page
                .iter()
                .filter_map(|entry| MemoryEvent::of(&entry.record))
                .flat_map(|event| event.changes);
            let visible: Vec<_> = changes.filter(|state| asker.viewer.sees(&state.shelf)).collect();
            async move {
                if visible.is_empty() {
                    return Ok(Vec::new());
                }
                node.at_desk(&asker, move |desk| {
                    let revisions = visible.iter().filter_map(|state| {
                        memory::revision(desk.rows, &state.id, state.revision).transpose()
                    });
                    let mut shown = Vec::new();
                    for revision in revisions {
                        let revision = revision?;
                        if desk.shows(&revision.state)? {
                            shown.push(show(desk, revision)?);
                        }
                    }
                    Ok(shown)
                })
                .await
            }
        }))
    }
}
