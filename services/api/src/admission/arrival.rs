//! How long a request may take to arrive.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use futures::{Stream, StreamExt};
use tokio::time::{Instant, timeout_at};
use tonic::Status;

use crate::paths;

/// So that a stalled sender keeps neither its room nor its connection.
pub(super) const ARRIVAL: Duration = Duration::from_secs(120);

/// Fails a body that takes too long to arrive.
pub(crate) async fn time_body(request: Request, next: Next) -> Response {
    if request.uri().path() == paths::APPEND_STREAM {
        return next.run(request).await;
    }
    let deadline = Instant::now() + ARRIVAL;
    next.run(request.map(|body| Body::from_stream(by_deadline(body, deadline)))).await
}

/// The body's bytes. They end after an error.
pub(super) fn by_deadline(
    body: Body,
    deadline: Instant,
) -> impl Stream<Item = Result<Bytes, axum::BoxError>> {
    let late = |_| {
        Status::deadline_exceeded(format!("a request must arrive within {} s", ARRIVAL.as_secs()))
    };
    let mut chunks = body.into_data_stream();
    async_stream::try_stream! {
        while let Some(chunk) = timeout_at(deadline, chunks.next()).await.map_err(late)? {
            yield chunk.map_err(axum::Error::into_inner)?;
        }
    }
}
