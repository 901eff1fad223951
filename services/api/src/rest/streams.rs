//! Answers that last: server-sent events, and downloads.

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use deedlog_command::{Error, Pages};
use deedlog_proto::*;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http::{HeaderMap, header};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::DecodedEntry;
use super::adapter::Routes;
use super::envelope::Answer;
use super::extract::{Filtered, Session};
use crate::refusal::Problem;

const RECONNECT_AFTER: Duration = Duration::from_secs(1);

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(stream_changes))
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
enum View {
    #[default]
    Activity,
    Memory,
    Revisions,
    Runs,
    Ledger,
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct Wanted {
    #[param(inline)]
    view: View,
    /// The first entry wanted, such as a page's as_of_seq plus one. Default: the next one appended.
    from_seq: Option<u64>,
}

/// Changes as they happen
///
/// One event, `{"seq":…,"view":…,"rows":[…]}`, holds all the rows that an entry changed, and its id
/// is that seq. An event named `problem` says why the stream ends.
#[utoipa::path(get, path = "/stream", tag = "live",
    params(Wanted, ActivityFilter,
        ("Last-Event-ID" = Option<u64>, Header, description = "Goes on after this seq, whatever from_seq says")),
    responses((status = OK, body = String, content_type = "text/event-stream")))]
async fn stream_changes(
    Session { backend, sender }: Session,
    Filtered(filter, Wanted { view, from_seq }): Filtered<Wanted>,
    headers: HeaderMap,
) -> Answer {
    if view != View::Activity && filter != Some(ActivityFilter::default()) {
        return Err(Problem::invalid("only the activity view takes filters"));
    }
    let opening = Event::default().retry(RECONNECT_AFTER);
    let (first, opening) = match after_last_event(&headers)?.or(from_seq) {
        Some(first) => (first, opening),
        // With this id, a client that loses the stream before its first event still misses nothing.
        None => {
            let size = backend.node.quick_status(&sender.caller)?.size;
            (size + 1, opening.id(size.to_string()))
        }
    };
    let from_seq = Some(first);
    let memories = WatchMemoryRequest { identity: None, from_seq };
    let node = &backend.node;
    let caller = &sender.caller;
    let changes = match view {
        View::Activity => {
            let rows =
                node.activity.watch(caller, WatchActivityRequest { filter, from_seq }).await?;
            by_entry(view, rows, |row| row.updated_seq)
        }
        View::Memory => by_entry(view, node.memory.watch(caller, memories).await?, |it| it.seq),
        View::Revisions => {
            by_entry(view, node.memory.watch_revisions(caller, memories).await?, |it| it.seq)
        }
        View::Runs => {
            let runs = node.runs.watch(caller, WatchRunsRequest { from_seq }).await?;
            by_entry(view, runs, |run| run.updated_seq)
        }
        View::Ledger => {
            let request = SubscribeRequest { from_seq: first, omit_content: false };
            let entries = node.entries.subscribe(caller, request).await?;
            let decoded = entries.map_ok(|page| page.into_iter().map(DecodedEntry::from).collect());
            by_entry(view, decoded.boxed(), |entry| entry.seq)
        }
    };
    let changes = items(backend.as_use(&sender, changes));
    Ok(events(stream::iter([Ok(opening)]).chain(changes)))
}

fn after_last_event(headers: &HeaderMap) -> Result<Option<u64>, Problem> {
    let next =
        |id: &http::HeaderValue| id.to_str().ok()?.trim().parse::<u64>().ok()?.checked_add(1);
    let last = headers.get("last-event-id").filter(|id| !id.is_empty());
    last.map(|id| next(id).ok_or_else(|| Problem::invalid("Last-Event-ID must be a seq")))
        .transpose()
}

/// One event for each entry, with all the rows that it changed.
fn by_entry<T: Serialize + 'static>(
    view: View,
    pages: Pages<T>,
    seq_of: fn(&T) -> u64,
) -> Pages<Event> {
    #[derive(Serialize)]
    struct Change<'a, T> {
        seq: u64,
        view: View,
        rows: &'a [T],
    }

    let event_of = move |rows: &[T]| {
        let seq = seq_of(&rows[0]);
        event(&Change { seq, view, rows }).id(seq.to_string())
    };
    pages
        .map_ok(move |page| page.chunk_by(|a, b| seq_of(a) == seq_of(b)).map(event_of).collect())
        .boxed()
}

pub(super) fn items<T>(pages: Pages<T>) -> impl Stream<Item = Result<T, Error>> {
    pages.map_ok(|page| stream::iter(page).map(Ok)).try_flatten()
}

pub(super) fn event(data: &impl Serialize) -> Event {
    Event::default().json_data(data).expect("a message is plain JSON")
}

pub(super) fn events(
    events: impl Stream<Item = Result<Event, Error>> + Send + 'static,
) -> Response {
    let events = events.map(|next| {
        Ok::<_, Infallible>(next.unwrap_or_else(|error| {
            event(&json!({ "success": false, "error": Problem::from(error).message }))
                .event("problem")
        }))
    });
    Sse::new(events).keep_alive(KeepAlive::default()).into_response()
}

/// An error on the way breaks the response off, so that half a file does not pass for a whole one.
pub(super) fn download(
    media_type: &'static str,
    chunks: impl Stream<Item = io::Result<Bytes>> + Send + 'static,
) -> Response {
    ([(header::CONTENT_TYPE, media_type)], Body::from_stream(chunks)).into_response()
}
