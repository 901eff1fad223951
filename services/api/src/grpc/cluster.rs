//! `deedlog.v1.Cluster`.

use deedlog_policy::access::Action;
use deedlog_proto::cluster_server::{Cluster, ClusterServer};
use deedlog_proto::{ListSignersRequest, ListSignersResponse, PromoteRequest, PromoteResponse};
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use super::{Answer, Services, open, status};

pub(super) fn add(routes: Routes, services: &Services) -> Routes {
    routes.add_service(ClusterServer::new(services.clone()))
}

#[tonic::async_trait]
impl Cluster for Services {
    async fn list_signers(
        &self,
        request: Request<ListSignersRequest>,
    ) -> Answer<ListSignersResponse> {
        deedlog_node::require(&open(request)?.0.principal, Action::Observe).map_err(status)?;
        let keys = self.0.node.ledger().signers().map_err(|error| status(error.into()))?;
        Ok(Response::new(ListSignersResponse {
            verifier_keys: keys.into_iter().map(String::from).collect(),
        }))
    }

    async fn promote(&self, request: Request<PromoteRequest>) -> Answer<PromoteResponse> {
        let node = &self.0.node;
        deedlog_node::require(&open(request)?.0.principal, Action::Administer).map_err(status)?;
        if let Some(member) = self.0.member.get() {
            member.promote().await.map_err(Status::failed_precondition)?;
        }
        let term = node.term().map_err(|error| status(error.into()))?;
        Ok(Response::new(PromoteResponse {
            epoch: term.map_or(0, |(_, term)| term.epoch),
            size: node.reader().head().0,
            verifier_key: node.ledger().signed().0.into(),
        }))
    }
}
