//! Answers that last: server-sent events, and downloads.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use deedlog_client::Error;
use deedlog_proto::*;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt, stream};
use http::{HeaderMap, header};
use serde::{Deserialize, Serialize};
use serde_json::json;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::extract::{Filtered, Node};
use super::{Answer, DecodedEntry, Problem, Routes};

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
    Node(node): Node,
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
            let size = node.status(StatusRequest {}).await?.size;
            (size + 1, opening.id(size.to_string()))
        }
    };
    let from_seq = Some(first);
    let memories = WatchMemoryRequest { identity: None, from_seq };
    let changes = match view {
        View::Activity => {
            let rows = node.watch_activity(WatchActivityRequest { filter, from_seq }).await?;
            by_entry(view, rows, |row| row.updated_seq).boxed()
        }
        View::Memory => by_entry(view, node.watch_memories(memories).await?, |it| it.seq).boxed(),
        View::Revisions => {
            by_entry(view, node.watch_revisions(memories).await?, |it| it.seq).boxed()
        }
        View::Runs => {
            let runs = node.watch_runs(WatchRunsRequest { from_seq }).await?;
            by_entry(view, runs, |run| run.updated_seq).boxed()
        }
        View::Ledger => {
            let entries = node.subscribe(SubscribeRequest { from_seq: first, omit_content: false });
            by_entry(view, entries.await?.map_ok(DecodedEntry::from), |entry| entry.seq).boxed()
        }
    };
    Ok(events(stream::iter([Ok(opening)]).chain(changes)))
}

fn after_last_event(headers: &HeaderMap) -> Result<Option<u64>, Problem> {
    let next =
        |id: &http::HeaderValue| id.to_str().ok()?.trim().parse::<u64>().ok()?.checked_add(1);
    let last = headers.get("last-event-id").filter(|id| !id.is_empty());
    last.map(|id| next(id).ok_or_else(|| Problem::invalid("Last-Event-ID must be a seq")))
        .transpose()
}

/// One event for each entry. The service is in process and yields an entry's rows together, so a
/// row that is not ready at once belongs to a later entry.
fn by_entry<T: Serialize + Send>(
    view: View,
    rows: impl Stream<Item = Result<T, Error>> + Send,
    seq_of: fn(&T) -> u64,
) -> impl Stream<Item = Result<Event, Error>> + Send {
    #[derive(Serialize)]
    struct Change<T> {
        seq: u64,
        view: View,
        rows: Vec<T>,
    }
    async_stream::try_stream! {
        let mut source = pin!(rows.peekable());
        while let Some(row) = source.next().await {
            let row = row?;
            let (seq, mut rows) = (seq_of(&row), vec![row]);
            let is_same = |row: &Result<T, Error>| row.as_ref().is_ok_and(|row| seq_of(row) == seq);
            while let Some(Some(Ok(row))) = source.as_mut().next_if(is_same).now_or_never() {
                rows.push(row);
            }
            yield event(&Change { seq, view, rows }).id(seq.to_string());
        }
    }
}

pub(super) fn event(data: &impl Serialize) -> Event {
    Event::default().json_data(data).expect("a message is plain JSON")
}

pub(super) fn events(
    events: impl Stream<Item = Result<Event, Error>> + Send + 'static,
) -> Response {
    let events = events.map(|next| {
        Ok::<_, Infallible>(next.unwrap_or_else(|error| {
            event(&json!({ "success": false, "error": error.message })).event("problem")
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
