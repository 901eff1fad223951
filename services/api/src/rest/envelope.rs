//! `{"success":true,"data":…}` and `{"success":false,"error":…}`.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::{StatusCode, header};
use serde::Serialize;
use serde_json::json;
use tonic::{Code, Status};

pub(super) type Answer = Result<Response, Problem>;

pub(super) fn data<T: Serialize>(data: T) -> Answer {
    #[derive(Serialize)]
    struct Success<T> {
        success: bool,
        data: T,
    }
    Ok(Json(Success { success: true, data }).into_response())
}

pub(crate) struct Problem {
    pub(super) status: StatusCode,
    pub(super) message: String,
}

impl Problem {
    pub(super) fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string() }
    }

    pub(super) fn invalid(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    fn of_grpc(code: Code, message: &str) -> Self {
        let status = match code {
            Code::InvalidArgument | Code::OutOfRange => StatusCode::BAD_REQUEST,
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound | Code::Unimplemented => StatusCode::NOT_FOUND,
            Code::AlreadyExists | Code::FailedPrecondition | Code::Aborted => StatusCode::CONFLICT,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, message)
    }
}

impl From<Status> for Problem {
    fn from(status: Status) -> Self {
        Self::of_grpc(status.code(), status.message())
    }
}

impl From<deedlog_client::Error> for Problem {
    fn from(error: deedlog_client::Error) -> Self {
        Self::of_grpc(error.code, &error.message)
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
