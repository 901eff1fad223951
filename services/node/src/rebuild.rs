//! Throws away all that is derived from the ledger, and derives it again.

use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_events::identity::Principal;
use deedlog_policy::access::Action;
use deedlog_views::ViewError;

use crate::{Error, Node, require};

impl Node {
    /// Returns once every view and the search index hold the entries that were there when it began,
    /// and gives their number. Appends go on meanwhile, and queries wait.
    pub async fn rebuild(self: &Arc<Self>, caller: &Principal) -> Result<Seq, Error> {
        require(caller, Action::Administer)?;
        let head = self.reader().head();
        self.blocking(|node| Ok(node.views.all().try_for_each(|view| view.reset())?)).await?;
        for view in self.views.all() {
            loop {
                match self.stopping.run_until_cancelled(self.views.reach(view, head)).await {
                    Some(Err(ViewError::Behind(_))) => {}
                    reached => break reached.ok_or(Error::Stopping)??,
                }
            }
        }
        self.rebuild_memory_index().await?;
        self.blocking(|node| Ok(node.views.all().try_for_each(|view| view.flush())?)).await?;
        Ok(head)
    }
}
