//! An event in JSON, as `append` and the ingest subject take it.

use deedlog_chain::{Seq, facts};
use deedlog_events::Author;
use deedlog_store::NewEvent;
use serde::Deserialize;
use serde_json::value::RawValue;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a kind")]
struct Event<'a> {
    kind: String,
    id: Option<String>,
    stream: Option<String>,
    #[serde(borrow)]
    facts: Option<&'a RawValue>,
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    expected_seq: Option<u64>,
}

/// Reads one event, and checks all that can be checked without a ledger.
pub fn event_from_json(json: &[u8]) -> Result<NewEvent, String> {
    if !json.trim_ascii_start().starts_with(b"{") {
        return Err("it must be a JSON object with a kind, whole and alone on its line".into());
    }
    let text = str::from_utf8(json).map_err(|error| {
        format!("byte {} is not UTF-8; save the input as UTF-8", error.valid_up_to() + 1)
    })?;
    let event: Event<'_> = serde_json::from_str(text.trim_ascii_end()).map_err(|error| {
        let problem = error.to_string().replace(" at line 1 column", " at column");
        if error.is_eof() || problem.starts_with("trailing characters") {
            return format!(
                "{problem}: each line holds one whole object, and ends with LF or CRLF"
            );
        }
        problem
    })?;
    if event.content.is_some_and(|content| !content.get().starts_with('{')) {
        return Err("content must be a JSON object".into());
    }
    let event = NewEvent {
        id: event.id,
        kind: event.kind,
        stream: event.stream.unwrap_or_default(),
        facts: facts::from_json(event.facts.map_or("{}", RawValue::get))
            .map_err(|error| error.to_string())?
            .into(),
        content: event.content.map(|content| content.get().to_owned().into()),
        expected_seq: event.expected_seq.map(Seq),
    };
    event.check()?;
    if deedlog_events::check(&event.kind, &event.stream, &event.facts, event.content.as_deref())?
        == Author::Node
    {
        return Err(format!("only the node itself writes {}", event.kind));
    }
    Ok(event)
}
