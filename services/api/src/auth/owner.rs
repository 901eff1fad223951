//! Requests in this process and on the Unix socket. They are the owner's, or from a gateway of the owner's.

use std::sync::Arc;

use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use deedlog_client::Appender;
use deedlog_command::{Caller, Route};
use deedlog_events::identity::Principal;
use deedlog_node::Node;
use deedlog_proto::PRINCIPAL_HEADER;
use http::HeaderMap;
use tonic::Status;

use crate::authenticated::Authenticated;
use crate::refusal::refuse;

pub(crate) async fn in_process(request: Request, next: Next) -> Response {
    as_owner(request, next, false).await
}

pub(crate) async fn on_socket(request: Request, next: Next) -> Response {
    as_owner(request, next, true).await
}

/// What [`in_process`] lets in, with no request between.
pub(crate) fn appender(node: Arc<Node>) -> Appender {
    Arc::new(move |claimed, request| {
        let node = Arc::clone(&node);
        Box::pin(async move { Ok(node.entries.append(&caller(claimed), request).await?) })
    })
}

fn caller(claimed: Option<Arc<Principal>>) -> Caller {
    let relayed =
        |principal| Caller { principal, route: Route::LocalGateway, revoked: Default::default() };
    claimed.map_or_else(Caller::owner, relayed)
}

async fn as_owner(mut request: Request, next: Next, is_external: bool) -> Response {
    let caller = match acting_for(request.headers()) {
        Ok(claimed) => caller(claimed.map(Arc::new)),
        Err(malformed) => return refuse(&request, malformed),
    };
    request.extensions_mut().insert(Authenticated { caller, is_external, credential: None });
    next.run(request).await
}

/// The principal that a gateway says it acts for.
pub(super) fn acting_for(headers: &HeaderMap) -> Result<Option<Principal>, Status> {
    let claimed = headers.get(PRINCIPAL_HEADER).map(|json| serde_json::from_slice(json.as_bytes()));
    claimed
        .transpose()
        .map_err(|_| Status::invalid_argument(format!("{PRINCIPAL_HEADER} is malformed")))
}
