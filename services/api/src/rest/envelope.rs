//! `{"success":true,"data":…}`.

use axum::Json;
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::refusal::Problem;

pub(super) type Answer = Result<Response, Problem>;

pub(super) fn data<T: Serialize>(data: T) -> Answer {
    #[derive(Serialize)]
    struct Success<T> {
        success: bool,
        data: T,
    }
    Ok(Json(Success { success: true, data }).into_response())
}
