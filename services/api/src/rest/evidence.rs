//! Verifying, replaying and exporting the whole history.

use std::io;

use deedlog_proto::*;
use futures::{StreamExt, TryStreamExt};
use http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::adapter::Routes;
use super::envelope::{Answer, data};
use super::extract::{Filtered, Message, Query, Session};
use super::streams;
use crate::refusal::Problem;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(verify))
        .routes(routes!(watch_verify))
        .routes(routes!(export_bundle))
        .routes(routes!(report))
}

/// Verifies the node's files, or replays them
///
/// A history that is found wrong is an ordinary answer, with `ok` false.
#[utoipa::path(post, path = "/verify", tag = "evidence", request_body = VerifyRequest,
    responses((status = OK, body = Verdict)))]
async fn verify(
    Session { backend, sender }: Session,
    Message(request): Message<VerifyRequest>,
) -> Answer {
    let steps = backend.node.evidence.verify(&sender.caller, request).await?;
    let last = streams::items(steps).try_fold(None, async |_, step| Ok(step.verdict)).await?;
    let unfinished = || Problem::new(StatusCode::SERVICE_UNAVAILABLE, "the check did not finish");
    data(last.ok_or_else(unfinished)?)
}

/// The same, as events `{"checked":…,"total":…}`, of which the last has the `verdict`
#[utoipa::path(post, path = "/verify/progress", tag = "evidence", request_body = VerifyRequest,
    responses((status = OK, body = String, content_type = "text/event-stream")))]
async fn watch_verify(
    Session { backend, sender }: Session,
    Message(request): Message<VerifyRequest>,
) -> Answer {
    let steps = backend.node.evidence.verify(&sender.caller, request).await?;
    let steps = streams::items(backend.as_use(&sender, steps));
    Ok(streams::events(steps.map_ok(|step| streams::event(&step))))
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct Wanted {
    /// Leaves out what people and models wrote. The facts and the chain still verify.
    omit_content: bool,
    /// For a slice: a checkpoint that the auditor saved, against which it must be checkable.
    checkpoint: String,
}

/// The history up to a fresh checkpoint, as a bundle that can be verified anywhere
///
/// With a filter it is a slice: every entry of the period, and content only for the calls that match.
#[utoipa::path(get, path = "/bundle", tag = "evidence", params(Wanted, ActivityFilter),
    responses((status = OK, body = String, content_type = "application/x-ndjson")))]
async fn export_bundle(
    Session { backend, sender }: Session,
    Filtered(filter, Wanted { omit_content, checkpoint }): Filtered<Wanted>,
) -> Answer {
    let pieces = backend
        .node
        .evidence
        .export_bundle(&sender.caller, ExportBundleRequest { omit_content, filter, checkpoint })
        .await?;
    let pieces = streams::items(backend.as_use(&sender, pieces));
    let chunks = pieces.map(|piece| piece.map(|piece| piece.data).map_err(io::Error::other));
    Ok(streams::download("application/x-ndjson", chunks))
}

/// A page about the calls within the caller's scopes. It proves nothing, and says so
#[utoipa::path(get, path = "/report", tag = "evidence", params(ActivityFilter),
    responses((status = OK, body = ReportResponse)))]
async fn report(
    Session { backend, sender }: Session,
    Query(filter): Query<ActivityFilter>,
) -> Answer {
    data(
        backend
            .node
            .evidence
            .report(&sender.caller, ReportRequest { filter: Some(filter) })
            .await?,
    )
}
