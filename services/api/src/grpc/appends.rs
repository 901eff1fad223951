//! `deedlog.v1.Appends`.

use std::time::Duration;

use deedlog_node::require;
use deedlog_node::sign_ins::Pass;
use deedlog_policy::access::Action;
use deedlog_proto::appends_server::{Appends, AppendsServer};
use deedlog_proto::{AppendRequest, AppendResponse, MAX_STREAMED_APPEND_BYTES};
use futures::StreamExt;
use tokio::time::timeout;
use tonic::service::Routes;
use tonic::{Request, Response, Status, Streaming};

use super::{Answer, Feed, Services, open, status};

/// A connection has room for only so many streams.
const IDLE: Duration = Duration::from_secs(5);

pub(super) fn add(routes: Routes, services: &Services) -> Routes {
    let server = AppendsServer::new(services.clone());
    routes.add_service(server.max_decoding_message_size(MAX_STREAMED_APPEND_BYTES))
}

#[tonic::async_trait]
impl Appends for Services {
    type EachStream = Feed<AppendResponse>;

    async fn each(&self, request: Request<Streaming<AppendRequest>>) -> Answer<Self::EachStream> {
        let (access, mut requests) = open(request)?;
        if !access.by_gateway {
            require(&access.principal, Action::Publish).map_err(status)?;
        }
        let services = self.clone();
        let answers = async_stream::try_stream! {
            let (node, usage) = (&services.0.node, &services.0.usage);
            while let Some(Ok(Some(request))) =
                node.stopping().run_until_cancelled(timeout(IDLE, requests.next())).await
            {
                let (request, in_use) = (request?, usage.begin());
                // The door saw the key only when the stream began.
                if let Some(lapse) = access.pass.as_ref().and_then(Pass::lapse) {
                    Err(Status::unauthenticated(lapse.to_string()))?;
                }
                let answer = services.append_for(&access, request).await?;
                drop(in_use);
                yield answer;
            }
        };
        Ok(Response::new(answers.boxed()))
    }
}
