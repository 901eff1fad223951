//! Bounds a call from another machine before it is parsed. A JSON value can take two bytes of text
//! and a hundred in memory, so the limit on bytes alone would let one call take gigabytes.

use axum::body::{Body, to_bytes};
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use deedlog_gateway::MAX_MESSAGE_BYTES;
use http::StatusCode;
use tonic::Status;

use crate::auth::refuse;

const MAX_VALUES: usize = 500_000;

pub(crate) fn check(json: &[u8]) -> Result<(), Status> {
    if json.len() > MAX_MESSAGE_BYTES {
        return Err(too_long());
    } else if json.len() > MAX_VALUES && values(json) > MAX_VALUES {
        return Err(Status::invalid_argument(format!(
            "a call holds at most {MAX_VALUES} JSON values; pass long lists as text"
        )));
    }
    Ok(())
}

/// Stands before `/mcp`.
pub(crate) async fn check_body(request: Request, next: Next) -> Response {
    let (parts, body) = request.into_parts();
    let body = to_bytes(body, MAX_MESSAGE_BYTES).await.map_err(|_| too_long());
    match body.and_then(|body| check(&body).map(|()| body)) {
        Ok(body) => next.run(Request::from_parts(parts, body.into())).await,
        Err(problem) => {
            let mut refusal = refuse(&Request::from_parts(parts, Body::empty()), problem);
            *refusal.status_mut() = StatusCode::PAYLOAD_TOO_LARGE;
            refusal
        }
    }
}

fn too_long() -> Status {
    Status::invalid_argument(format!("a call has a limit of {MAX_MESSAGE_BYTES} bytes"))
}

/// The items and members at every depth. Each follows a comma or a bracket that is in no string.
fn values(json: &[u8]) -> usize {
    let (mut count, mut in_string, mut is_escaped) = (0, false, false);
    for byte in json {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}
