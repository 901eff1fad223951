//! `/mcp`, once a request is authenticated: each request gets its caller, and a session stays its own caller's.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use deedlog_client::Client;
use deedlog_events::identity::Principal;
use deedlog_gateway::{Caller, LiveGateway};
use http::HeaderValue;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::admission::MemoryCharge;
use crate::authenticated::Authenticated;
use crate::mcp_messages;
use crate::paths;
use crate::refusal::refuse;

const SESSION: &str = "mcp-session-id";

struct Callers {
    node: Client,
    sealing_key: [u8; 32],
}

/// `node` may act for the callers. `stop` ends the sessions.
pub(crate) fn routes(gateway: &Arc<LiveGateway>, node: Client, stop: CancellationToken) -> Router {
    let callers = Arc::new(Callers { node, sealing_key: rand::random() });
    Router::new()
        .route_service(paths::MCP, deedlog_gateway::mcp::http_service(Arc::clone(gateway), stop))
        .layer(from_fn_with_state(Arc::clone(gateway), mcp_messages::as_written))
        .layer(from_fn_with_state(callers, as_caller))
}

impl Callers {
    /// A session's id carries this, so it serves only the same name with the same grant. A token
    /// that was refreshed keeps the session; a key that took over a name with other scopes does not.
    fn seal(&self, session: &str, principal: &Principal) -> blake3::Hash {
        let sealed = serde_json::to_vec(&(session, principal)).expect("a principal is plain JSON");
        blake3::keyed_hash(&self.sealing_key, &sealed)
    }

    fn unseal(&self, sealed: &HeaderValue, principal: &Principal) -> Option<HeaderValue> {
        let (session, seal) = sealed.to_str().ok()?.rsplit_once('.')?;
        (seal.parse::<blake3::Hash>().ok()? == self.seal(session, principal))
            .then(|| session.parse().ok())?
    }
}

async fn as_caller(
    State(callers): State<Arc<Callers>>,
    mut request: Request,
    next: Next,
) -> Response {
    let principal = match Authenticated::of(request.extensions()) {
        Ok(sender) => sender.caller.principal,
        Err(status) => return refuse(&request, status),
    };
    if let Some(sealed) = request.headers_mut().get_mut(SESSION) {
        match callers.unseal(sealed, &principal) {
            Some(session) => *sealed = session,
            None => return refuse(&request, Status::not_found("this caller has no such session")),
        }
    }
    let caller =
        Caller::new(Principal::clone(&principal), callers.node.acting_for(&principal), None);
    let caller = caller.holding(request.extensions().get::<MemoryCharge>().cloned());
    request.extensions_mut().insert(caller.clone());
    let mut response = deedlog_gateway::mcp::answering(caller, next.run(request)).await;
    if let Some(value) = response.headers_mut().get_mut(SESSION) {
        let session = value.to_str().unwrap_or_default();
        let sealed = format!("{session}.{}", callers.seal(session, &principal));
        *value = sealed.try_into().expect("it was a header's text, and now has hex too");
    }
    response
}
