//! REST, as a client of the gRPC services.

use std::sync::Arc;

use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Json, Router};
use deedlog_proto::{
    ActivityFilter, GetActivityRequest, ListActivityRequest, SummarizeActivityRequest,
};
use http::{StatusCode, header};
use serde::{Deserialize, Serialize};
use serde_json::json;
use tonic::{Code, Status};

use crate::Shared;
use crate::auth::{self, Access};

type Answer = Result<Response, Problem>;

pub(crate) fn routes(shared: &Arc<Shared>) -> Router {
    Router::new()
        .route("/api/v1/activity", get(list))
        .route("/api/v1/activity/summary", get(summary))
        .route("/api/v1/activity/{id}", get(show))
        .with_state(Arc::clone(shared))
}

pub(crate) async fn no_route(request: Request) -> Response {
    auth::refuse(&request, Status::unimplemented("there is no such route"))
}

/// A misspelt filter is an error, since ignoring it would answer another question.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct ActivityQuery {
    r#type: String,
    intent_type: String,
    status: String,
    server: String,
    tool: String,
    agent: String,
    #[serde(alias = "run")]
    run_id: String,
    grep: String,
    start_time: String,
    end_time: String,
    limit: Option<u32>,
    offset: u32,
    cursor: String,
}

impl From<ActivityQuery> for ListActivityRequest {
    fn from(query: ActivityQuery) -> Self {
        let ActivityQuery {
            r#type,
            intent_type,
            status,
            server,
            tool,
            agent,
            run_id,
            grep,
            start_time,
            end_time,
            limit,
            offset,
            cursor,
        } = query;
        let filter = ActivityFilter {
            r#type,
            intent_type,
            status,
            server,
            tool,
            agent,
            run_id,
            grep,
            start_time,
            end_time,
        };
        Self { filter: Some(filter), limit, offset, cursor }
    }
}

async fn list(
    State(shared): State<Arc<Shared>>,
    Extension(access): Extension<Access>,
    query: Result<Query<ActivityQuery>, QueryRejection>,
) -> Answer {
    data(shared.client_for(&access.principal).list_activity(query?.0.into()).await?)
}

async fn summary(
    State(shared): State<Arc<Shared>>,
    Extension(access): Extension<Access>,
    query: Result<Query<ActivityQuery>, QueryRejection>,
) -> Answer {
    let filter = ListActivityRequest::from(query?.0).filter;
    data(
        shared
            .client_for(&access.principal)
            .summarize_activity(SummarizeActivityRequest { filter })
            .await?,
    )
}

async fn show(
    State(shared): State<Arc<Shared>>,
    Extension(access): Extension<Access>,
    Path(id): Path<String>,
) -> Answer {
    data(shared.client_for(&access.principal).get_activity(GetActivityRequest { id }).await?)
}

fn data<T: Serialize>(data: T) -> Answer {
    #[derive(Serialize)]
    struct Success<T> {
        success: bool,
        data: T,
    }
    Ok(Json(Success { success: true, data }).into_response())
}

pub(crate) struct Problem(Code, String);

impl From<Status> for Problem {
    fn from(status: Status) -> Self {
        Self(status.code(), status.message().to_owned())
    }
}

impl From<deedlog_client::Error> for Problem {
    fn from(error: deedlog_client::Error) -> Self {
        Self(error.code, error.message)
    }
}

impl From<QueryRejection> for Problem {
    fn from(rejection: QueryRejection) -> Self {
        Self(Code::InvalidArgument, rejection.body_text())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = match self.0 {
            Code::InvalidArgument => StatusCode::BAD_REQUEST,
            Code::Unauthenticated => StatusCode::UNAUTHORIZED,
            Code::PermissionDenied => StatusCode::FORBIDDEN,
            Code::NotFound | Code::Unimplemented => StatusCode::NOT_FOUND,
            Code::AlreadyExists | Code::FailedPrecondition => StatusCode::CONFLICT,
            Code::ResourceExhausted => StatusCode::TOO_MANY_REQUESTS,
            Code::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let challenge =
            (status == StatusCode::UNAUTHORIZED).then_some([(header::WWW_AUTHENTICATE, "Bearer")]);
        (status, challenge, Json(json!({ "success": false, "error": self.1 }))).into_response()
    }
}
