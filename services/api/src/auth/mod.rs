//! Who a request is from, by the door that it came through.

mod cut;
mod failures;
mod mcp;
pub(crate) mod oauth;
pub(crate) mod poll;
mod port;
mod site;

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use deedlog_events::identity::Principal;
use deedlog_node::sign_ins::Pass;
use deedlog_proto::PRINCIPAL_HEADER;
use http::{HeaderMap, header};
use tonic::Status;

pub(crate) use self::mcp::routes as mcp_routes;
pub(crate) use self::port::{Door, Keys, by_key, secret};
pub(crate) use self::site::{PortRules, check_site};
use crate::{Shared, rest};

/// In the extensions of every request that reaches a service.
#[derive(Clone)]
pub(crate) struct Access {
    pub(crate) principal: Arc<Principal>,
    /// Whether a gateway is acting for the principal.
    pub(crate) by_gateway: bool,
    /// Whether that is a gateway node, with a key, and not a gateway of the owner's.
    pub(crate) via_gateway: bool,
    /// Whether it came from outside this process.
    pub(crate) external: bool,
    /// What the sender showed at the port.
    pub(crate) pass: Option<Pass>,
}

pub(crate) async fn in_process(request: Request, next: Next) -> Response {
    as_owner(request, next, false).await
}

pub(crate) async fn on_socket(
    State(shared): State<Arc<Shared>>,
    request: Request,
    next: Next,
) -> Response {
    let _in_use = shared.usage.begin();
    as_owner(request, next, true).await
}

/// A request that was let in keeps a background node alive.
pub(crate) async fn as_use(
    State(shared): State<Arc<Shared>>,
    request: Request,
    next: Next,
) -> Response {
    let _in_use = shared.usage.begin();
    next.run(request).await
}

async fn as_owner(mut request: Request, next: Next, external: bool) -> Response {
    let claimed = match acting_for(request.headers()) {
        Ok(claimed) => claimed,
        Err(malformed) => return refuse(&request, malformed),
    };
    request.extensions_mut().insert(Access {
        by_gateway: claimed.is_some(),
        via_gateway: false,
        principal: Arc::new(claimed.unwrap_or_else(Principal::owner)),
        external,
        pass: None,
    });
    next.run(request).await
}

fn acting_for(headers: &HeaderMap) -> Result<Option<Principal>, Status> {
    let claimed = headers.get(PRINCIPAL_HEADER).map(|json| serde_json::from_slice(json.as_bytes()));
    claimed
        .transpose()
        .map_err(|_| Status::invalid_argument(format!("{PRINCIPAL_HEADER} is malformed")))
}

fn is_grpc(headers: &HeaderMap) -> bool {
    headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

/// An error in the protocol that the request speaks.
pub(crate) fn refuse(request: &Request, status: Status) -> Response {
    refuse_by(request.headers(), status)
}

fn refuse_by(headers: &HeaderMap, status: Status) -> Response {
    if is_grpc(headers) { status.into_http() } else { rest::Problem::from(status).into_response() }
}
