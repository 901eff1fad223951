//! Admits a port's requests, other than appends, by the memory that their bodies will take.

use std::sync::Arc;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use futures::{Stream, StreamExt};
use http::StatusCode;
use http_body_util::Limited;
use tokio::time::Instant;
use tonic::Status;

use super::arrival::{ARRIVAL, by_deadline};
use super::cost::Kind;
use super::{appends, time_body};
use crate::authenticated::Authenticated;
use crate::paths;
use crate::quota::{Quota, QuotaShare};
use crate::refusal::{refuse, try_again};

const LARGE_ROOM: usize = 320 << 20;
/// Everyday requests have room of their own, so that costly ones cannot crowd them out.
const SMALL_ROOM: usize = 96 << 20;
const SMALL: usize = 1 << 20;
/// What a request takes beyond its body.
const OVERHEAD: usize = 4 << 10;
/// Reflection answers while its request is still open, so that cannot be read first.
const REFLECTION: &str = "/grpc.reflection.";
const MAX_REFLECTION_BYTES: usize = 64 << 10;

pub(crate) struct Bodies {
    large: Arc<Quota>,
    small: Arc<Quota>,
}

/// In an admitted request's extensions. Its room is free once every clone is dropped.
#[derive(Clone)]
pub(crate) struct MemoryCharge {
    _share: Arc<QuotaShare>,
}

/// The room that a request has so far.
struct Reservation<'a> {
    bodies: &'a Bodies,
    key: &'a str,
    share: QuotaShare,
    is_large: bool,
}

enum Refusal {
    NoRoom,
    OverLimit(Status),
    Unreadable(Status),
}

impl Bodies {
    pub(crate) fn new() -> Arc<Self> {
        Arc::new(Self { large: Quota::shared(LARGE_ROOM), small: Quota::shared(SMALL_ROOM) })
    }

    /// Reads a body, taking room as it arrives, and then room for what it will be parsed into.
    async fn read(
        &self,
        key: &str,
        kind: Kind,
        chunks: &mut (impl Stream<Item = Result<Bytes, axum::BoxError>> + Unpin),
    ) -> Result<(Bytes, MemoryCharge), Refusal> {
        let share = self.small.take(key, OVERHEAD).ok_or(Refusal::NoRoom)?;
        let mut reservation = Reservation { bodies: self, key, share, is_large: false };
        let mut body = Vec::new();
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|error| Refusal::Unreadable(unreadable(&error)))?;
            // A buffer that grows takes up to twice its length.
            reservation.grow_to(2 * (body.len() + chunk.len()))?;
            body.extend_from_slice(&chunk);
            kind.check_length(&body).map_err(Refusal::OverLimit)?;
        }
        let body = Bytes::from(body);
        reservation.grow_to(kind.cost(&body).map_err(Refusal::OverLimit)?)?;
        Ok((body, MemoryCharge { _share: Arc::new(reservation.share) }))
    }
}

impl Reservation<'_> {
    fn grow_to(&mut self, bytes: usize) -> Result<(), Refusal> {
        let large = &self.bodies.large;
        // Whatever is within the limits passes when its key has nothing else under way.
        let bytes = (bytes + OVERHEAD).min(large.per_key());
        if bytes > SMALL && !self.is_large {
            self.share = large.take(self.key, bytes).ok_or(Refusal::NoRoom)?;
            self.is_large = true;
        }
        self.share.grow_to(bytes).then_some(()).ok_or(Refusal::NoRoom)
    }
}

/// Stands behind the check of keys. What a gateway asks for its callers always passes: it
/// admitted their calls itself, and must be able to record them.
pub(crate) async fn admit_body(
    State(bodies): State<Arc<Bodies>>,
    request: Request,
    next: Next,
) -> Response {
    let path = request.uri().path();
    let sender = request.extensions().get::<Authenticated>();
    let Some(sender) = sender.filter(|sender| !sender.caller.is_relayed()) else {
        return time_body(request, next).await;
    };
    if path.starts_with(REFLECTION) {
        let limited = request.map(|body| Body::new(Limited::new(body, MAX_REFLECTION_BYTES)));
        return time_body(limited, next).await;
    }
    if request.body().is_end_stream()
        || path == paths::APPEND_STREAM
        || appends::is_append(&request)
    {
        return next.run(request).await;
    }
    let kind = Kind::of(path);
    let principal = Arc::clone(&sender.caller.principal);
    let (mut parts, body) = request.into_parts();
    let mut chunks = by_deadline(body, Instant::now() + ARRIVAL).boxed();
    let (body, charge) = match bodies.read(&principal.name, kind, &mut chunks).await {
        Ok(admitted) => admitted,
        Err(refusal) => {
            if matches!(refusal, Refusal::NoRoom) {
                discard(chunks).await;
            }
            return refusal.answer(&Request::from_parts(parts, Body::empty()), kind);
        }
    };
    parts.extensions.insert(charge.clone());
    let response = next.run(Request::from_parts(parts, body.into())).await;
    drop(charge);
    response
}

impl Refusal {
    fn answer(self, request: &Request, kind: Kind) -> Response {
        match self {
            Self::NoRoom => {
                let advice = "requests under way fill the memory set aside for them, and none of this one was done; try again";
                try_again(request, Status::resource_exhausted(advice))
            }
            Self::OverLimit(status) => {
                let is_too_large = kind == Kind::Mcp || status.code() == tonic::Code::OutOfRange;
                let mut response = refuse(request, status);
                // gRPC has its status elsewhere.
                if is_too_large && !response.status().is_success() {
                    *response.status_mut() = StatusCode::PAYLOAD_TOO_LARGE;
                }
                response
            }
            Self::Unreadable(status) => refuse(request, status),
        }
    }
}

/// Many clients read no answer until they have sent all, and would see only a broken connection.
async fn discard(mut chunks: impl Stream<Item = Result<Bytes, axum::BoxError>> + Unpin) {
    while chunks.next().await.is_some() {}
}

fn unreadable(error: &axum::BoxError) -> Status {
    let cause = error
        .downcast_ref()
        .map_or_else(|| error.to_string(), |late: &Status| late.message().into());
    Status::invalid_argument(format!("the body did not arrive whole: {cause}"))
}
