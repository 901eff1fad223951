//! The two services whose methods need more of a request than its caller and its message.

use std::sync::Arc;
use std::time::Duration;

use deedlog_access::keys::Credential;
use deedlog_node::entries::Entries;
use deedlog_proto::appends_server::{Appends, AppendsServer};
use deedlog_proto::gateway_server::{Gateway, GatewayServer};
use deedlog_proto::{
    AppendRequest, AppendResponse, AttachRequest, AttachResponse, CallToolRequest,
    CallToolResponse, MAX_MESSAGE_BYTES, MAX_STREAMED_APPEND_BYTES,
};
use futures::StreamExt;
use tokio::time::timeout;
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

use super::adapter::{Answer, Messages, Services};
use crate::authenticated::Authenticated;
use crate::calls;

/// An idle stream of appends ends, since a connection has room for only so many streams.
const IDLE: Duration = Duration::from_secs(5);

pub(super) fn add(routes: Routes, services: &Services) -> Routes {
    let appends =
        AppendsServer::new(services.clone()).max_decoding_message_size(MAX_STREAMED_APPEND_BYTES);
    let gateway = GatewayServer::new(services.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    routes.add_service(appends).add_service(gateway)
}

#[tonic::async_trait]
impl Appends for Services {
    type EachStream = Messages<AppendResponse>;

    async fn each(&self, request: Request<Streaming<AppendRequest>>) -> Answer<Self::EachStream> {
        let sender = Authenticated::of(request.extensions())?;
        Entries::require_publisher(&sender.caller)?;
        let mut requests = request.into_inner();
        let backend = Arc::clone(&self.0);
        let answers = async_stream::try_stream! {
            let stopping = backend.node.ledger.stopping();
            while let Some(Ok(Some(request))) = stopping.run_until_cancelled(timeout(IDLE, requests.next())).await {
                let request = request?;
                let in_use = backend.usage.begin();
                // The key was checked only when the stream began.
                if let Some(lapse) = sender.credential.as_ref().and_then(Credential::lapse) {
                    Err(Status::unauthenticated(lapse.to_string()))?;
                }
                let answer = backend.node.entries.append(&sender.caller, request).await?;
                drop(in_use);
                yield answer;
            }
        };
        Ok(Response::new(answers.boxed()))
    }
}

#[tonic::async_trait]
impl Gateway for Services {
    type AttachStream = Messages<AttachResponse>;

    async fn attach(&self, request: Request<AttachRequest>) -> Answer<Self::AttachStream> {
        let sender = Authenticated::of(request.extensions())?;
        self.stream(&sender, self.0.attach(&sender, request.into_inner())?)
    }

    async fn call_tool(&self, request: Request<CallToolRequest>) -> Answer<CallToolResponse> {
        let caller = calls::caller(
            self.0.gateway_client(),
            request.metadata().as_ref(),
            request.extensions(),
        )?;
        calls::call_tool(self.0.gateway(), &caller, request.into_inner()).await.map(Response::new)
    }
}
