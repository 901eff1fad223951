//! A response lasts only as long as the key or the token that asked for it.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use deedlog_access::keys::{Credential, Lapse};
use futures::{FutureExt, StreamExt};
use http::{HeaderMap, Method, header};
use http_body::Frame;
use http_body_util::{BodyStream, StreamBody};
use tonic::Status;

use crate::paths;
use crate::refusal::{is_grpc, refuse};

/// An answer that is already on its way still arrives, as when a key revokes itself.
const GRACE: Duration = Duration::from_millis(200);

/// `doubted` returns once the node can no longer tell whether the credential is good.
pub(super) async fn while_good(
    credential: Credential,
    doubted: impl Future<Output = Status> + Send + 'static,
    request: Request,
    next: Next,
) -> Response {
    let awaits_answer = request.uri().path() == paths::MCP
        && request.method() == Method::POST
        && request
            .headers()
            .get("mcp-method")
            .is_none_or(|method| method != "subscriptions/listen");
    let mut ended = Box::pin(async move {
        // Tokens are short-lived by design, and a call must not lose its result to that.
        let lapse = match awaits_answer {
            true => credential.revoked.cancelled().map(|()| Lapse::Revoked).await,
            false => tokio::select! {
                lapse = credential.lapsed() => lapse,
                status = doubted => return status,
            },
        };
        tokio::time::sleep(GRACE).await;
        Status::unauthenticated(lapse.to_string())
    });
    let response = tokio::select! {
        biased;
        response = next.run(request) => response,
        status = &mut ended, if awaits_answer => return refuse(&Request::default(), status),
    };
    if response.body().size_hint().exact().is_some() {
        return response;
    }
    let is_grpc = is_grpc(response.headers());
    let is_events = response
        .headers()
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind == "text/event-stream");
    response.map(|body| {
        Body::new(StreamBody::new(async_stream::stream! {
            let mut frames = BodyStream::new(body).take_until(ended);
            while let Some(frame) = frames.next().await {
                yield frame;
            }
            let Some(status) = frames.take_result().filter(|_| !is_events) else { return };
            let mut trailers = HeaderMap::new();
            // Any other body breaks off, so that half an export does not pass for a whole one.
            yield match is_grpc && status.add_header(&mut trailers).is_ok() {
                true => Ok(Frame::trailers(trailers)),
                false => Err(axum::Error::new(status)),
            };
        }))
    })
}
