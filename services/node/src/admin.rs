//! The commands that concern the node as a whole.

use std::sync::Arc;
use std::time::Duration;

use deedlog_command::{Blocking, Caller, Error, require};
use deedlog_engine::ViewError;
use deedlog_events::time;
use deedlog_policy::access::Action;
use deedlog_proto::{
    DiskStatus, ListToolsRequest, RebuildRequest, RebuildResponse, StatusResponse, StopRequest,
    StopResponse, ViewStatus,
};
use deedlog_text::TextIndex;

use crate::{Node, disk_status};

const CHANGED_TOOLS_SHOWN: usize = 20;
/// The status does not wait out a view that is being rebuilt.
const VIEW_WAIT: Duration = Duration::from_secs(1);

impl Node {
    /// All of the status that the node knows. Its process adds the port and the cluster.
    pub async fn status(&self, caller: &Caller) -> Result<StatusResponse, Error> {
        let status = self.quick_status(caller)?;
        let changed =
            self.pins.list(caller, ListToolsRequest { name: String::new(), changed_only: true });
        let changed = tokio::time::timeout(VIEW_WAIT, changed).await.into_iter().flatten();
        let changed = changed.flat_map(|list| list.tools).take(CHANGED_TOOLS_SHOWN);
        let embedding = self.memory.embedding().await;
        let disk = self.disk();
        let stores = tokio::time::timeout(VIEW_WAIT, self.erasure.stores_owing()).await;
        let still_owing = status
            .still_owing
            .iter()
            .cloned()
            .chain(stores.into_iter().flatten().flatten())
            .collect();
        // The status must be told of a ledger that cannot be read, too.
        let controls = self.controls.get(caller, Default::default()).await.unwrap_or_default();
        Ok(StatusResponse {
            still_owing,
            policy: controls.policy.map(|policy| policy.version),
            suspensions: controls.suspensions,
            gateways_behind: controls.gateways_behind,
            disk: disk.await?,
            changed_tools: changed.map(|tool| tool.name).collect(),
            embedding_backlog: embedding.backlog,
            search_model: embedding.model,
            search_problem: embedding.problem,
            ..status
        })
    }

    /// None where it cannot be told.
    pub fn disk(&self) -> impl Future<Output = Result<Option<DiskStatus>, Error>> + use<> {
        let ledger = Arc::new(self.ledger.clone());
        async move {
            ledger.blocking(|ledger| Ok(disk_status(ledger.dir().path(), ledger.reader()))).await
        }
    }

    /// The part of the status that waits for no view and no model.
    pub fn quick_status(&self, caller: &Caller) -> Result<StatusResponse, Error> {
        require(caller, Action::Observe)?;
        let views = self
            .runner
            .views()
            .map(|view| ViewStatus { name: view.name().into(), seq: view.seq().0 });
        let projections = views.collect();
        let (_, checkpoint) = self.ledger.signed();
        // The status must be told of a ledger that cannot be read, too.
        let doubts = self.doubts.standing().unwrap_or_default();
        let marks = self.ledger.marks();
        Ok(StatusResponse {
            role: if self.ledger.leads() { "leader" } else { "follower" }.into(),
            size: marks.committed.0,
            synced: marks.synced.0,
            syncs: marks.syncs,
            failure: marks.failure,
            signed: checkpoint.size.0,
            origin: checkpoint.origin,
            projections,
            witnesses: self.proofs.witnesses(),
            timestamp_authorities: self.proofs.timestamp_authorities(),
            erased_through: self.ledger.erased_through().unwrap_or_default().0,
            erasures_owed: self.erasure.owed_anywhere() as u64,
            still_owing: self.erasure.still_owing(),
            unconfirmed: doubts.iter().map(ToString::to_string).collect(),
            ignored_clock: self.doubts.ignored_jump().map(|jump| time::format(jump.to)),
            orders_problem: self.orders.problem(),
            ..StatusResponse::default()
        })
    }

    /// Asks the process to shut down.
    pub async fn stop(&self, caller: &Caller, _: StopRequest) -> Result<StopResponse, Error> {
        require(caller, Action::Administer)?;
        self.ledger.stopping().cancel();
        Ok(StopResponse {})
    }

    /// Throws away every view and the search index. Returns once they hold the entries that were
    /// there when it began. Appends go on meanwhile, and queries wait.
    pub async fn rebuild(
        &self,
        caller: &Caller,
        _: RebuildRequest,
    ) -> Result<RebuildResponse, Error> {
        require(caller, Action::Administer)?;
        let head = self.ledger.reader().head();
        self.runner
            .blocking(|runner| Ok(runner.views().try_for_each(|view| view.reset())?))
            .await?;
        for view in self.runner.views() {
            loop {
                match self
                    .ledger
                    .stopping()
                    .run_until_cancelled(self.runner.reach(view, head))
                    .await
                {
                    Some(Err(ViewError::Behind(_))) => {}
                    reached => break reached.ok_or(Error::Stopping)??,
                }
            }
        }
        // No erasure is carried out on an index that is half filled.
        let erasure_guard = self.erasure.lock().await;
        self.memory.rebuild_index().await?;
        drop(erasure_guard);
        self.activity.text().blocking(TextIndex::rebuild).await?;
        self.runner
            .blocking(|runner| Ok(runner.views().try_for_each(|view| view.flush())?))
            .await?;
        Ok(RebuildResponse { entries: head.0 })
    }
}
