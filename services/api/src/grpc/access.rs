//! `deedlog.v1.Access`: what a gateway node asks about its callers.

use deedlog_chain::Seq;
use deedlog_events::identity::SignInsFailed;
use deedlog_node::Error;
use deedlog_proto::access_server::{Access, AccessServer};
use deedlog_proto::*;
use tonic::service::Routes;
use tonic::{Request, Response, Status};

use super::{Answer, Services, open, status};
use crate::keys;

pub(super) fn add(routes: Routes, services: &Services) -> Routes {
    routes.add_service(AccessServer::new(services.clone()))
}

#[tonic::async_trait]
impl Access for Services {
    async fn get_keyring(&self, request: Request<GetKeyringRequest>) -> Answer<GetKeyringResponse> {
        let ((access, request), node) = (open(request)?, &self.0.node);
        let known =
            node.keys_for_gateway(&access.principal, request.version, Seq(request.erasure_seq));
        let known = known.await.map_err(status)?;
        // A follower may not have heard of a revocation yet.
        if !node.takes_writes() {
            return Err(Status::unavailable("this node is a follower, or takes no writes"));
        }
        let keys = known.keys.into_iter().map(|key| KnownKey {
            hash: key.created.key_hash.clone(),
            key: Some(keys::message(key)),
        });
        Ok(Response::new(GetKeyringResponse {
            version: known.version,
            keys: keys.collect(),
            gateway: Some(keys::of_grant(access.principal.grant.clone())),
            erasure_seq: known.last_erasure.0,
        }))
    }

    async fn record_failed_sign_ins(
        &self,
        request: Request<RecordFailedSignInsRequest>,
    ) -> Answer<RecordFailedSignInsResponse> {
        let (access, request) = open(request)?;
        let record = async {
            let failed = SignInsFailed {
                reason: Error::parse("reason", &request.reason)?,
                name: request.name.map(|name| Error::parse("name", &name)).transpose()?,
                count: request.count,
            };
            let from = request.from.map(|from| Error::parse("from", &from)).transpose()?;
            self.0.node.record_failed_sign_ins(&access.principal, &failed, from).await
        };
        record.await.map_err(status)?;
        Ok(Response::new(RecordFailedSignInsResponse {}))
    }

    async fn find_erased_calls(
        &self,
        request: Request<FindErasedCallsRequest>,
    ) -> Answer<FindErasedCallsResponse> {
        let (access, request) = open(request)?;
        let erased =
            self.0.node.erased_calls(&access.principal, request.call_ids, Seq(request.after_seq));
        Ok(Response::new(FindErasedCallsResponse { call_ids: erased.await.map_err(status)? }))
    }
}
