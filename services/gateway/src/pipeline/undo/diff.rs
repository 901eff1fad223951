//! What a run did to files, from this machine's store.

use std::sync::Arc;

use deedlog_client::Error;
use deedlog_client::proto::{DiffRequest, DiffResponse, UndoRequest};
use deedlog_files::Machine;
use deedlog_files::diff::unseen;
use deedlog_files::undo::Request;

use crate::{Caller, Gateway};

const MOST_UNSEEN: usize = 200;

impl Gateway {
    pub async fn diff(&self, caller: &Caller, request: DiffRequest) -> Result<DiffResponse, Error> {
        let DiffRequest { run_id, call_id, turn, .. } = request.clone();
        let steps =
            UndoRequest { run_id, call_id, turn, record_only: true, ..UndoRequest::default() };
        let plan = caller.node.plan_undo(steps).await?;
        let diff =
            match Machine::existing(&caller.node, &self.data_dir, self.config.settings.snapshots)
                .await?
            {
                Some(machine) => Some(machine.diff(Request::of(&plan)).await?),
                None => None,
            };
        let mut unseen = unseen(&plan, diff.as_ref());
        unseen.truncate(MOST_UNSEEN);
        let masker = Arc::clone(&self.masker);
        let page =
            tokio::task::spawn_blocking(move || diff.map(|diff| diff.page(&masker, &request)));
        Ok(DiffResponse {
            unseen,
            ..page.await.expect("a diff does not panic").unwrap_or_default()
        })
    }
}
