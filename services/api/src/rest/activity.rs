//! Activity: rows, counts, and the way in and out.

use std::io;

use axum::body::Bytes;
use deedlog_audit::exchange::{Format, import_batches};
use deedlog_proto::*;
use futures::{StreamExt, stream};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::routes;

use super::adapter::Routes;
use super::envelope::{Answer, data};
use super::extract::{Filtered, PathId, Session, Upload};
use super::streams;
use crate::refusal::Problem;

pub(super) fn routes() -> Routes {
    Routes::new()
        .routes(routes!(list_activity))
        .routes(routes!(summarize_activity))
        .routes(routes!(chart_activity))
        .routes(routes!(export_activity))
        .routes(routes!(import_activity))
        .routes(routes!(show_activity))
}

/// Every route here takes these, so that one query string serves them all.
#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct Page {
    /// Default 50.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
    #[param(maximum = 100000)]
    offset: u32,
    /// The next_cursor of the page before.
    cursor: String,
    #[param(ignore)]
    format: Format,
    #[param(ignore)]
    time_zone: String,
}

/// One page of rows, newest first
#[utoipa::path(get, path = "/activity", tag = "activity", params(ActivityFilter, Page),
    responses((status = OK, body = ListActivityResponse)))]
async fn list_activity(
    Session { backend, sender }: Session,
    Filtered(filter, page): Filtered<Page>,
) -> Answer {
    let Page { limit, offset, cursor, .. } = page;
    data(
        backend
            .node
            .activity
            .list(&sender.caller, ListActivityRequest { filter, limit, offset, cursor })
            .await?,
    )
}

/// Counts by status, type, class, server, tool and agent
#[utoipa::path(get, path = "/activity/summary", tag = "activity", params(ActivityFilter),
    responses((status = OK, body = SummarizeActivityResponse)))]
async fn summarize_activity(
    Session { backend, sender }: Session,
    Filtered(filter, _): Filtered<Page>,
) -> Answer {
    data(
        backend
            .node
            .activity
            .summarize(&sender.caller, SummarizeActivityRequest { filter })
            .await?,
    )
}

/// Counts over time, by status and by intent
#[utoipa::path(get, path = "/activity/histogram", tag = "activity",
    params(ActivityFilter, ("time_zone" = Option<String>, Query,
        description = "The zone whose hours and days the buckets are, such as Europe/Paris. Default: UTC")),
    responses((status = OK, body = HistogramResponse)))]
async fn chart_activity(
    Session { backend, sender }: Session,
    Filtered(filter, Page { time_zone, .. }): Filtered<Page>,
) -> Answer {
    data(
        backend
            .node
            .activity
            .histogram(&sender.caller, HistogramRequest { filter, time_zone })
            .await?,
    )
}

/// Every matching row, with its arguments and response
#[utoipa::path(get, path = "/activity/export", tag = "activity",
    params(ActivityFilter, ("format" = Option<String>, Query, pattern = "^(json|csv|ocsf)$")),
    responses((status = OK, content((String = "application/x-ndjson"), (String = "text/csv")))))]
async fn export_activity(
    Session { backend, sender }: Session,
    Filtered(filter, Page { format, .. }): Filtered<Page>,
) -> Answer {
    let rows =
        backend.node.activity.export(&sender.caller, ExportActivityRequest { filter }).await?;
    let header = write(|bytes| format.write_header(bytes));
    let rows = backend.as_use(&sender, rows).map(move |page| {
        let page = page.map_err(io::Error::other)?;
        write(|bytes| page.iter().try_for_each(|row| format.write_row(&mut *bytes, row)))
    });
    let chunks = stream::iter([header]).chain(rows);
    Ok(streams::download(format.media_type(), chunks))
}

fn write(text: impl FnOnce(&mut Vec<u8>) -> io::Result<()>) -> io::Result<Bytes> {
    let mut bytes = Vec::new();
    text(&mut bytes)?;
    Ok(bytes.into())
}

/// Adds an MCPProxy export. All of it is checked before any of it is added
#[utoipa::path(post, path = "/import", tag = "activity",
    request_body(content((String = "application/x-ndjson"), (String = "text/csv"))),
    responses((status = OK, body = ImportActivityResponse)))]
async fn import_activity(Session { backend, sender }: Session, Upload(file): Upload) -> Answer {
    // An empty batch first: a caller who may not import is refused before the file is parsed.
    let mut sum =
        backend.node.activity.import(&sender.caller, ImportActivityRequest::default()).await?;
    let read = move || import_batches(&file[..]).collect::<Result<Vec<_>, _>>();
    let batches =
        tokio::task::spawn_blocking(read).await.expect("reading an export does not panic");
    for batch in batches.map_err(|bad| Problem::invalid(format!("{bad}. Nothing was imported")))? {
        let added = backend.node.activity.import(&sender.caller, batch).await?;
        sum.imported += added.imported;
        sum.duplicates += added.duplicates;
    }
    data(sum)
}

/// One row, with its arguments and response
#[utoipa::path(get, path = "/activity/{id}", tag = "activity", params(("id" = String, Path)),
    responses((status = OK, body = ActivityRow)))]
async fn show_activity(Session { backend, sender }: Session, PathId(id): PathId) -> Answer {
    data(backend.node.activity.get(&sender.caller, GetActivityRequest { id }).await?)
}
