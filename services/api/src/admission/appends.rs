//! Turns an append away before it is read, when those under way already fill the memory set aside for them.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use futures::{StreamExt, stream};
use http::Method;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout};
use tonic::Status;

use super::arrival::{ARRIVAL, by_deadline};
use super::cost::GRPC_PREFIX;
use crate::authenticated::Authenticated;
use crate::paths;
use crate::refusal::try_again;

const LARGE_ROOM: usize = 48 << 20;
/// Small appends have room of their own, so that batches cannot crowd them out.
const SMALL_ROOM: usize = 16 << 20;
const SMALL: usize = 64 << 10;
/// What a request takes beyond its bytes.
const OVERHEAD: usize = 4 << 10;

pub(crate) struct Admission {
    large: Semaphore,
    small: Semaphore,
    patience: Duration,
}

impl Admission {
    /// An unread request holds up the others on its HTTP/2 connection, so none waits here.
    pub(crate) fn for_port() -> Arc<Self> {
        Self::new(Duration::ZERO)
    }

    /// Each command has a connection to itself, and would rather wait than fail.
    pub(crate) fn for_socket() -> Arc<Self> {
        Self::new(Duration::from_secs(30))
    }

    fn new(patience: Duration) -> Arc<Self> {
        let [large, small] = [LARGE_ROOM, SMALL_ROOM].map(Semaphore::new);
        Arc::new(Self { large, small, patience })
    }

    async fn room_for(&self, bytes: usize) -> Option<SemaphorePermit<'_>> {
        let room = if bytes <= SMALL { &self.small } else { &self.large };
        let bytes = bytes.saturating_add(OVERHEAD).min(LARGE_ROOM) as u32;
        match room.try_acquire_many(bytes) {
            Err(_) if !self.patience.is_zero() => {
                timeout(self.patience, room.acquire_many(bytes)).await.ok()?.ok()
            }
            at_once => at_once.ok(),
        }
    }
}

pub(super) fn is_append(request: &Request) -> bool {
    let path = request.uri().path();
    path == paths::APPEND || request.method() == Method::POST && path == "/api/v1/entries"
}

/// A gateway's appends always pass: they record calls that have been made.
pub(crate) async fn admit(
    State(admission): State<Arc<Admission>>,
    request: Request,
    next: Next,
) -> Response {
    let is_grpc = request.uri().path() == paths::APPEND;
    let is_relayed = request
        .extensions()
        .get::<Authenticated>()
        .is_some_and(|sender| sender.caller.is_relayed());
    if is_relayed || !is_append(&request) {
        return next.run(request).await;
    }
    let (parts, body) = request.into_parts();
    let mut bytes = body.size_hint().upper().map_or(usize::MAX, |bytes| bytes as usize);
    let mut body = by_deadline(body, Instant::now() + admission.patience + ARRIVAL).boxed();
    let mut read = Vec::new();
    let mut prefix = Vec::new();
    while is_grpc
        && prefix.len() < GRPC_PREFIX
        && let Some(chunk) = body.next().await
    {
        prefix.extend(chunk.iter().flatten().take(GRPC_PREFIX - prefix.len()));
        read.extend(Some(chunk).filter(|chunk| !chunk.as_ref().is_ok_and(|data| data.is_empty())));
    }
    if is_grpc {
        // One that is cut short is the service's to refuse.
        let length = prefix.get(1..).and_then(|length| length.try_into().ok());
        bytes = length.map_or(0, u32::from_be_bytes) as usize;
    }
    let request = Request::from_parts(parts, Body::from_stream(stream::iter(read).chain(body)));
    let Some(_room) = admission.room_for(bytes).await else {
        let advice =
            "the node has too many appends under way, and took none of this one; try again";
        return try_again(&request, Status::resource_exhausted(advice));
    };
    next.run(request).await
}
