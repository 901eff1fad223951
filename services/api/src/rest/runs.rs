//! Runs, their undoing, and traces.

use deedlog_proto::*;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::extract::{Body, Node, Path, Query};
use super::{Answer, Routes, data};

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_runs))
        .routes(routes!(show_run))
        .routes(routes!(plan_undo, apply_undo))
        .routes(routes!(trace))
}

/// One page of runs, the most recently active first
#[utoipa::path(get, path = "/runs", tag = "runs", params(ListRunsRequest),
    responses((status = OK, body = ListRunsResponse)))]
async fn list_runs(Node(node): Node, Query(request): Query<ListRunsRequest>) -> Answer {
    data(node.list_runs(request).await?)
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct Timeline {
    /// Default 50.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
    /// The next_cursor of the page before.
    cursor: String,
}

/// One run, with its counts and a page of its timeline
#[utoipa::path(get, path = "/runs/{id}", tag = "runs", params(("id" = String, Path), Timeline),
    responses((status = OK, body = GetRunResponse)))]
async fn show_run(
    Node(node): Node,
    Path(id): Path<String>,
    Query(page): Query<Timeline>,
) -> Answer {
    data(node.get_run(GetRunRequest { id, limit: page.limit, cursor: page.cursor }).await?)
}

/// What an undo of a run or a call would do. It changes nothing
#[utoipa::path(get, path = "/undo", tag = "runs", params(UndoRequest),
    responses((status = OK, body = UndoPlan)))]
async fn plan_undo(Node(node): Node, Query(request): Query<UndoRequest>) -> Answer {
    data(node.plan_undo(request).await?)
}

/// Takes back all that can be. Repeating it repeats no step
#[utoipa::path(post, path = "/undo", tag = "runs", request_body = UndoRequest,
    responses((status = OK, body = UndoPlan)))]
async fn apply_undo(Node(node): Node, Body(request): Body<UndoRequest>) -> Answer {
    data(node.apply_undo(request).await?)
}

/// Where memories came from, which runs were handed them, and what those did afterwards
#[utoipa::path(get, path = "/trace", tag = "runs", params(TraceRequest),
    responses((status = OK, body = TraceResponse)))]
async fn trace(Node(node): Node, Query(request): Query<TraceRequest>) -> Answer {
    data(node.trace(request).await?)
}
