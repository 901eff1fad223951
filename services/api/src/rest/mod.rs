//! REST, as a client of the gRPC services.

mod proofs;

use std::sync::Arc;

use deedlog_exchange::Format;
use deedlog_proto::ExportActivityRequest;
use futures::{StreamExt, stream};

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
        .route("/api/v1/activity/export", get(export))
        .route("/api/v1/activity/{id}", get(show))
        .route("/api/v1/checkpoint", get(proofs::checkpoint))
        .route("/api/v1/proofs/inclusion", get(proofs::inclusion))
        .route("/api/v1/proofs/consistency", get(proofs::consistency))
        .route("/api/v1/receipts/{seq}", get(proofs::receipt))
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
    /// For an export.
    format: Format,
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
            format: _,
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

async fn export(
    State(shared): State<Arc<Shared>>,
    Extension(access): Extension<Access>,
    query: Result<Query<ActivityQuery>, QueryRejection>,
) -> Answer {
    let Query(query) = query?;
    let (format, filter) = (query.format, ListActivityRequest::from(query).filter);
    let rows = shared
        .client_for(&access.principal)
        .export_activity(ExportActivityRequest { filter })
        .await?;
    // An error on the way breaks the response off, so that half an export does not pass for a whole one.
    let chunks = stream::iter([None]).chain(rows.map(Some)).map(move |row| {
        let mut bytes = Vec::new();
        match row {
            None => format.write_header(&mut bytes),
            Some(row) => format.write_row(&mut bytes, &row.map_err(std::io::Error::other)?),
        }
        .map(|()| bytes)
    });
    Ok(([(header::CONTENT_TYPE, format.media_type())], axum::body::Body::from_stream(chunks))
        .into_response())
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
