//! An error, in the protocol that its request speaks.

use axum::Json;
use axum::extract::Request;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, StatusCode, header};
use serde_json::json;
use tonic::{Code, Status};

/// A REST error: `{"success":false,"error":…}`.
pub(crate) struct Problem {
    pub(crate) status: StatusCode,
    pub(crate) message: String,
}

impl Problem {
    pub(crate) fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }
}

impl From<Status> for Problem {
    fn from(grpc: Status) -> Self {
        let status = match grpc.code() {
            Code::InvalidArgument | Code::OutOfRange => StatusCode::BAD_REQUEST,
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound | Code::Unimplemented => StatusCode::NOT_FOUND,
            Code::AlreadyExists | Code::FailedPrecondition | Code::Aborted => StatusCode::CONFLICT,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, grpc.message())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, message } = self;
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, Json(json!({ "success": false, "error": message }))).into_response()
    }
}

impl From<deedlog_command::Error> for Problem {
    fn from(error: deedlog_command::Error) -> Self {
        Status::from(error).into()
    }
}

pub(crate) fn is_grpc(headers: &HeaderMap) -> bool {
    headers
        .get(header::CONTENT_TYPE)
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"))
}

pub(crate) fn refuse(request: &Request, status: Status) -> Response {
    refuse_by(request.headers(), status)
}

pub(crate) fn refuse_by(headers: &HeaderMap, status: Status) -> Response {
    if is_grpc(headers) { status.into_http() } else { Problem::from(status).into_response() }
}

/// A refusal for want of room.
pub(crate) fn try_again(request: &Request, status: Status) -> Response {
    metrics::counter!("deedlog_overloaded_total").increment(1);
    refuse(request, status)
}
