//! A follower or a gateway node that has had no word from the leader for a lease may have missed a
//! revocation or an erasure. It then serves only what the leader has the last word on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use deedlog_cluster::Member;
use deedlog_proto::{MAX_MESSAGE_BYTES, MEMBER_PASS_HEADER};
use http::request::Parts;
use serde::Deserialize;
use tokio::time::{sleep, sleep_until};
use tonic::Status;

use super::Authenticator;
use crate::authenticated::Authenticated;
use crate::ledger_link::LedgerLink;
use crate::paths;
use crate::refusal::refuse;

/// For this long after the trust has run out, an MCP request waits for the next leader.
const FAILOVER_WAIT: Duration = Duration::from_secs(8);
/// Later ones wait only for word that may be on its way.
const LEAST_WAIT: Duration = Duration::from_secs(1);
const LOOK_EVERY: Duration = Duration::from_millis(50);
const LOOK_FOR_LIMIT_EVERY: Duration = Duration::from_secs(1);

/// Enough for a client to get as far as a call, whose refusal its model can read.
const STILL_SERVED: [&str; 6] = [
    "initialize",
    "notifications/initialized",
    "notifications/cancelled",
    "server/discover",
    "ping",
    "tools/call",
];

/// What a node's knowledge of keys and erasures rests on.
#[derive(Clone)]
pub(crate) enum Trust {
    Alone,
    Member(Arc<Member>),
    Gateway(Arc<LedgerLink>),
}

impl Trust {
    fn until(&self) -> Option<Instant> {
        match self {
            Self::Alone => None,
            Self::Member(member) => member.trusted_until(),
            Self::Gateway(link) => Some(link.trusted_until()),
        }
    }

    pub(super) fn check(&self) -> Result<(), Status> {
        if self.until().is_none_or(|until| until > Instant::now()) {
            return Ok(());
        }
        Err(Status::unavailable(match self {
            Self::Gateway(_) => {
                "the ledger is not in reach, so this gateway cannot tell whether the key still stands"
            }
            _ => {
                "no leader is heard, or this follower is behind it, so it cannot tell whether the key still stands; try again"
            }
        }))
    }

    /// Returns once the trust has run out, with the refusal that then applies.
    pub(super) async fn run_out(&self) -> Status {
        loop {
            if let Err(refusal) = self.check() {
                return refusal;
            }
            let until = self.until().unwrap_or_else(|| Instant::now() + LOOK_FOR_LIMIT_EVERY);
            sleep_until(until.into()).await;
        }
    }

    /// A call needs none, since only a leader records it. Nor does a promotion that loses nothing,
    /// or one member's request to another.
    pub(super) fn is_needed_by(&self, request: &Parts) -> bool {
        let pass = || request.headers.get(MEMBER_PASS_HEADER)?.to_str().ok()?.parse().ok();
        let is_members =
            matches!(self, Self::Member(member) if pass().is_some_and(|it| member.knows_pass(it)));
        let path = request.uri.path();
        !is_members && !paths::CALLS.contains(&path) && !paths::PROMOTIONS.contains(&path)
    }

    async fn wait_out_failover(&self) -> Result<(), Status> {
        let soonest = Instant::now() + LEAST_WAIT;
        let deadline = self.until().map(|until| soonest.max(until + FAILOVER_WAIT));
        while self.check().is_err() && deadline.is_some_and(|end| Instant::now() < end) {
            sleep(LOOK_EVERY).await;
        }
        self.check()
    }
}

#[derive(Deserialize)]
struct Message {
    method: String,
}

/// For `/mcp`, where the body says what a request is for.
pub(crate) async fn only_calls(
    State(authenticator): State<Arc<Authenticator>>,
    request: Request,
    next: Next,
) -> Response {
    let trust = &authenticator.trust;
    if trust.check().is_ok() {
        return next.run(request).await;
    }
    let (parts, body) = request.into_parts();
    let body = axum::body::to_bytes(body, MAX_MESSAGE_BYTES).await.unwrap_or_default();
    let is_served = serde_json::from_slice(&body)
        .is_ok_and(|Message { method }| STILL_SERVED.contains(&&*method));
    let request = Request::from_parts(parts, Body::from(body));
    let waited = async {
        trust.wait_out_failover().await?;
        authenticator.catch_up().await
    };
    if !is_served && let Err(refusal) = waited.await {
        return refuse(&request, refusal);
    }
    // The next leader may have brought word of a revocation.
    let sender = request.extensions().get::<Authenticated>();
    match sender.and_then(|sender| sender.credential.as_ref()?.lapse()) {
        Some(lapse) => refuse(&request, Status::unauthenticated(lapse.to_string())),
        None => next.run(request).await,
    }
}
