//! An undo with the node's own servers, and a diff from its own store.

use std::sync::Arc;

use deedlog_command::{Caller, require};
use deedlog_events::identity::Principal;
use deedlog_gateway::Gateway;
use deedlog_policy::access::Action;
use deedlog_proto::{DiffRequest, DiffResponse, UndoPlan, UndoRequest};
use tonic::Status;

use super::Backend;

#[derive(Clone, Copy)]
enum Work {
    Plan,
    Apply,
}

impl Backend {
    pub(crate) async fn plan_undo(
        &self,
        caller: &Caller,
        request: UndoRequest,
    ) -> Result<UndoPlan, Status> {
        if request.record_only {
            return Ok(self.node.runs.plan(caller, request).await?);
        }
        self.undo(caller, request, Work::Plan).await
    }

    pub(crate) async fn apply_undo(
        &self,
        caller: &Caller,
        request: UndoRequest,
    ) -> Result<UndoPlan, Status> {
        self.undo(caller, request, Work::Apply).await
    }

    /// A diff has lines that no call of an agent's has shown it, so it is not for agents.
    pub(crate) async fn diff(
        &self,
        caller: &Caller,
        request: DiffRequest,
    ) -> Result<DiffResponse, Status> {
        require(caller, Action::ReadContent)?;
        self.gateway().current().diff(&self.at_gateway(caller), request).await.map_err(passed_on)
    }

    async fn undo(
        &self,
        caller: &Caller,
        request: UndoRequest,
        work: Work,
    ) -> Result<UndoPlan, Status> {
        let other = self.other_gateway(caller, &request).await?;
        let caller = self.at_gateway(caller);
        let carry_out = async move |gateway: Arc<Gateway>| match work {
            Work::Plan => gateway.plan_undo(&caller, request).await,
            Work::Apply => gateway.apply_undo(&caller, request).await,
        };
        let Some(other) = other else {
            return carry_out(self.gateway().current()).await.map_err(passed_on);
        };
        // A task of its own, so that its servers are stopped even if nobody waits.
        let task = tokio::spawn(async move {
            let plan = carry_out(Arc::clone(&other)).await;
            other.shut_down().await;
            plan
        });
        task.await.expect("an undo does not panic").map_err(passed_on)
    }

    /// For an admin whose undo needs a server that the node lacks: a gateway of a config that the owner has added.
    async fn other_gateway(
        &self,
        caller: &Caller,
        request: &UndoRequest,
    ) -> Result<Option<Arc<Gateway>>, Status> {
        if require(caller, Action::Administer).is_err() || self.dashboard.configs.is_empty() {
            return Ok(None);
        }
        let recorded = self.node.runs.plan(caller, request.clone()).await?;
        if !self.gateway().current().lacks_a_server_of(&recorded) {
            return Ok(None);
        }
        let data = self.node.ledger.dir().path();
        let configs = self.dashboard.configs.load().into_iter();
        let mut gateways =
            configs.map(|config| Gateway::new(config, self.gateway_client().clone(), data));
        Ok(gateways.find(|gateway| gateway.has_a_server_of(&recorded)))
    }

    fn at_gateway(&self, principal: &Principal) -> deedlog_gateway::Caller {
        deedlog_gateway::Caller::new(
            principal.clone(),
            self.gateway_client().acting_for(principal),
            None,
        )
    }
}

fn passed_on(error: deedlog_client::Error) -> Status {
    Status::new(error.code, error.message)
}
