//! The ledger's entries: appending them, and reading them decoded.

use base64::prelude::*;
use deedlog_events::time;
use deedlog_proto::*;
use deedlog_store::MAX_BATCH_EVENTS;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::routes;

use super::adapter::Routes;
use super::envelope::{Answer, data};
use super::extract::{Body, Query, Session};
use crate::refusal::Problem;

pub(super) fn routes() -> Routes {
    Routes::new().routes(routes!(read_entries, append_entries))
}

/// An entry as `deedlog log` and REST show it.
#[derive(Serialize, ToSchema)]
pub struct DecodedEntry {
    pub seq: u64,
    pub time: String,
    pub id: String,
    pub kind: String,
    pub stream: String,
    pub actor: String,
    pub facts: Value,
    pub hash: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Value>,
    /// For content that is not JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content_base64: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub erased_by: Option<u64>,
}

impl From<Entry> for DecodedEntry {
    fn from(entry: Entry) -> Self {
        let content: Option<Value> = serde_json::from_slice(&entry.content).ok();
        Self {
            seq: entry.seq,
            time: time::format(entry.time_us),
            id: entry.id,
            kind: entry.kind,
            stream: entry.stream,
            actor: entry.actor,
            facts: serde_json::from_str(&entry.facts_json).unwrap_or_default(),
            hash: hex::encode(&entry.hash),
            content_base64: (content.is_none() && !entry.content.is_empty())
                .then(|| BASE64_STANDARD.encode(&entry.content)),
            content,
            erased_by: entry.erased_by,
        }
    }
}

#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct Wanted {
    /// The first seq wanted.
    from_seq: u64,
    /// Default 100. A page of large entries is shorter.
    #[param(maximum = 1000)]
    limit: u32,
    /// Only this stream's, such as call/ and a row's id.
    stream: String,
    omit_content: bool,
}

#[derive(Serialize, ToSchema)]
struct EntryPage {
    entries: Vec<DecodedEntry>,
    /// The ledger's last seq.
    size: u64,
}

/// One page of entries, in order
#[utoipa::path(get, path = "/entries", tag = "ledger", params(Wanted),
    responses((status = OK, body = EntryPage)))]
async fn read_entries(
    Session { backend, sender }: Session,
    Query(wanted): Query<Wanted>,
) -> Answer {
    let Wanted { from_seq, limit, stream, omit_content } = wanted;
    let page = backend
        .node
        .entries
        .read(&sender.caller, ReadRequest { from_seq, limit, stream, omit_content })
        .await?;
    data(EntryPage { entries: page.entries.into_iter().map(Into::into).collect(), size: page.size })
}

#[derive(Deserialize, ToSchema)]
struct Events {
    #[serde(deserialize_with = "one_batch")]
    events: Vec<Event>,
}

/// Stops at the first event too many, since an event takes far more room than its shortest JSON.
fn one_batch<'de, D: Deserializer<'de>>(events: D) -> Result<Vec<Event>, D::Error> {
    struct Batch;

    impl<'de> Visitor<'de> for Batch {
        type Value = Vec<Event>;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a list of events")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut events: A) -> Result<Vec<Event>, A::Error> {
            let mut batch = Vec::new();
            while let Some(event) = events.next_element()? {
                if batch.len() == MAX_BATCH_EVENTS {
                    let problem = format!("a batch holds at most {MAX_BATCH_EVENTS} events");
                    return Err(serde::de::Error::custom(problem));
                }
                batch.push(event);
            }
            Ok(batch)
        }
    }
    events.deserialize_seq(Batch)
}

#[derive(Deserialize, ToSchema)]
struct Event {
    #[schema(example = "custom.note")]
    kind: String,
    /// Repeating an id with the same event appends nothing.
    id: Option<String>,
    stream: Option<String>,
    #[schema(value_type = Option<Object>)]
    facts: Option<Box<RawValue>>,
    #[schema(value_type = Option<Object>)]
    content: Option<Box<RawValue>>,
    /// What the stream's last seq must be; 0 for an empty stream.
    expected_seq: Option<u64>,
}

#[derive(Serialize, ToSchema)]
struct Appended {
    appended: usize,
    duplicates: usize,
    /// One for each event, in order.
    positions: Vec<Placed>,
}

#[derive(Serialize, ToSchema)]
struct Placed {
    seq: u64,
    hash: String,
    id: String,
}

/// Appends all of the events or none, and answers once they are synced
#[utoipa::path(post, path = "/entries", tag = "ledger", request_body = Events,
    responses((status = OK, body = Appended)))]
async fn append_entries(
    Session { backend, sender }: Session,
    Body(Events { events }): Body<Events>,
) -> Answer {
    let message = |(event, number): (Event, usize)| {
        let content = event.content.map_or_else(String::new, |json| json.get().to_owned());
        if !content.is_empty() && !content.starts_with('{') {
            return Err(Problem::invalid(format!("event {number}: content must be a JSON object")));
        }
        let facts = event.facts.as_deref().map_or("{}", RawValue::get);
        Ok(NewEvent {
            id: event.id.unwrap_or_default(),
            kind: event.kind,
            stream: event.stream.unwrap_or_default(),
            facts: Some(new_event::Facts::FactsJson(facts.to_owned())),
            content: content.into(),
            expected_seq: event.expected_seq,
        })
    };
    let events = events.into_iter().zip(1..).map(message).collect::<Result<_, _>>()?;
    let at = backend.node.entries.append(&sender.caller, AppendRequest { events }).await?.positions;
    let duplicates = at.iter().filter(|at| at.repeated).count();
    let placed = |at: Position| Placed { seq: at.seq, hash: hex::encode(at.hash), id: at.id };
    data(Appended {
        appended: at.len() - duplicates,
        duplicates,
        positions: at.into_iter().map(placed).collect(),
    })
}
