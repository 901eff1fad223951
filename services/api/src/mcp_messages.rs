//! The bodies of `/mcp`, where rmcp's types fall short: a request that it cannot parse, and a result that it would trim.

use std::sync::Arc;

use axum::body::{Body, Bytes, to_bytes};
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use deedlog_gateway::mcp::{Unreadable, unpack};
use deedlog_gateway::{Caller, LiveGateway, MAX_MESSAGE_BYTES};
use futures::TryStreamExt;
use http::{Method, StatusCode, header};

use crate::refusal::refuse_by;

const DATA: &[u8] = b"data: ";

pub(crate) async fn as_written(
    State(gateway): State<Arc<LiveGateway>>,
    Extension(caller): Extension<Caller>,
    request: Request,
    next: Next,
) -> Response {
    let (parts, body) = request.into_parts();
    let kind = parts.headers.get(header::CONTENT_TYPE).map(|kind| kind.as_bytes());
    let has_message =
        parts.method == Method::POST && kind.is_some_and(|it| it.starts_with(b"application/json"));
    let sent = match to_bytes(body, MAX_MESSAGE_BYTES).await {
        Ok(sent) => sent,
        Err(error) => {
            return refuse_by(&parts.headers, tonic::Status::invalid_argument(error.to_string()));
        }
    };
    if has_message && let Err(unreadable) = Unreadable::parse(&sent) {
        let reply = unreadable.reply(&gateway.current(), &caller).await;
        // A client gives a reply to its request only where the status is that of a success.
        let status = if reply["id"].is_null() { StatusCode::BAD_REQUEST } else { StatusCode::OK };
        return (status, Json(reply)).into_response();
    }
    let (parts, body) = next.run(Request::from_parts(parts, sent.into())).await.into_parts();
    let body =
        if parts.headers.get(header::CONTENT_TYPE).is_some_and(|it| it == "text/event-stream") {
            Body::from_stream(
                body.into_data_stream().map_ok(|event| unpack_event(&event).unwrap_or(event)),
            )
        } else {
            let message = to_bytes(body, usize::MAX).await.unwrap_or_default();
            unpack(&message).map_or(message, Bytes::from).into()
        };
    Response::from_parts(parts, body)
}

/// rmcp writes each event by itself, with its message on the first line.
fn unpack_event(event: &[u8]) -> Option<Bytes> {
    let data = event.strip_prefix(DATA)?;
    let (message, rest) = data.split_at(data.iter().position(|byte| *byte == b'\n')?);
    Some([DATA, &unpack(message)?, rest].concat().into())
}
