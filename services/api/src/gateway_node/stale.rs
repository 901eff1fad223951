//! A gateway node that has long had no word from the ledger may have missed a revocation.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use deedlog_proto::MAX_MESSAGE_BYTES;
use serde::Deserialize;

use crate::ledger_link::{LedgerLink, stale_refusal};
use crate::refusal::refuse;

/// Enough for a client to get as far as a call, whose refusal its model can read.
const STILL_SERVED: [&str; 7] = [
    "initialize",
    "notifications/initialized",
    "notifications/cancelled",
    "server/discover",
    "ping",
    "tools/list",
    "tools/call",
];

#[derive(Deserialize)]
struct Message {
    method: String,
}

/// The ledger itself has the last word on a call. Resources, prompts and stored results have no
/// such check, so they are refused here.
pub(super) async fn only_tools(
    State(link): State<Arc<LedgerLink>>,
    request: Request,
    next: Next,
) -> Response {
    if !link.is_stale() {
        return next.run(request).await;
    }
    let (parts, body) = request.into_parts();
    let body = axum::body::to_bytes(body, MAX_MESSAGE_BYTES).await.unwrap_or_default();
    let is_served = serde_json::from_slice(&body)
        .is_ok_and(|Message { method }| STILL_SERVED.contains(&&*method));
    let request = Request::from_parts(parts, Body::from(body));
    if is_served { next.run(request).await } else { refuse(&request, stale_refusal()) }
}
