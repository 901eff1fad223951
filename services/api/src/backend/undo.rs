//! An undo with the node's own servers.

use deedlog_command::Caller;
use deedlog_events::identity::Principal;
use deedlog_proto::{UndoPlan, UndoRequest};
use tonic::Status;

use super::Backend;

impl Backend {
    pub(crate) async fn plan_undo(
        &self,
        caller: &Caller,
        request: UndoRequest,
    ) -> Result<UndoPlan, Status> {
        if request.record_only {
            return Ok(self.node.runs.plan(caller, request).await?);
        }
        self.gateway()
            .current()
            .plan_undo(&self.at_gateway(caller), request)
            .await
            .map_err(passed_on)
    }

    pub(crate) async fn apply_undo(
        &self,
        caller: &Caller,
        request: UndoRequest,
    ) -> Result<UndoPlan, Status> {
        self.gateway()
            .current()
            .apply_undo(&self.at_gateway(caller), request)
            .await
            .map_err(passed_on)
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
