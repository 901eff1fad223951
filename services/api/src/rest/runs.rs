//! One run.

use deedlog_proto::*;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::adapter::Routes;
use super::envelope::{Answer, data};
use super::extract::{PathId, Query, Session};

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(show_run))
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
    /// Gives the turns from this one on, whichever the timeline reaches into.
    from_turn: Option<u32>,
}

/// One run, with its counts and a page of its timeline
#[utoipa::path(get, path = "/runs/{id}", tag = "runs", params(("id" = String, Path), Timeline),
    responses((status = OK, body = GetRunResponse)))]
async fn show_run(
    Session { backend, sender }: Session,
    PathId(id): PathId,
    Query(page): Query<Timeline>,
) -> Answer {
    let Timeline { limit, cursor, from_turn } = page;
    data(
        backend
            .node
            .runs
            .get(&sender.caller, GetRunRequest { id, limit, cursor, from_turn })
            .await?,
    )
}
