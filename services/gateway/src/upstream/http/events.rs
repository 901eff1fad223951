//! A server's event stream, as events that rmcp can parse. sse-stream would end it at a stray byte or line.

use std::io;
use std::sync::Arc;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use reqwest::Response;
use rmcp::model::*;
use rmcp::transport::streamable_http_client::SseError;
use serde_json::{Value, json};
use sse_stream::Sse;
use tokio_util::io::StreamReader;

use crate::MAX_MESSAGE_BYTES;
use crate::upstream::replies::{self, Replies};
use crate::wire::LineReader;

/// rmcp parses an event again, so a result passes it as text under this key.
const PACKED: &str = "deedlog/json";
/// The event by which a server of HTTP+SSE says where messages go.
pub(super) const ENDPOINT: &str = "endpoint";

pub(super) type Events = BoxStream<'static, Result<Sse, SseError>>;

/// An event, as far as it has come.
#[derive(Default)]
struct Begun {
    event: Sse,
    data: Vec<u8>,
    is_too_large: bool,
}

pub(super) fn events(response: Response, replies: Arc<Replies>) -> Events {
    let mut lines = LineReader::new(StreamReader::new(
        response.bytes_stream().map_err(io::Error::other).boxed(),
    ));
    let events = async_stream::stream! {
        let mut begun = Begun::default();
        while let Some(line) = lines.next().await {
            begun.is_too_large |= line.is_too_long;
            if !line.text().is_empty() {
                begun.add(line.text());
                continue;
            }
            for event in std::mem::take(&mut begun).finish(&replies) {
                yield Ok(event);
            }
        }
    };
    events.boxed()
}

impl Begun {
    fn add(&mut self, line: &[u8]) {
        let Some(colon) = line.iter().position(|byte| *byte == b':') else { return };
        let value = line[colon + 1..].trim_ascii_start();
        let text = || String::from_utf8_lossy(value).into_owned();
        match &line[..colon] {
            b"data" if self.data.len() > MAX_MESSAGE_BYTES => self.is_too_large = true,
            b"data" => self.data.extend(value.iter().chain(b"\n")),
            b"event" => self.event.event = Some(text()),
            b"id" => self.event.id = Some(text()),
            b"retry" => self.event.retry = text().parse().ok(),
            _ => {}
        }
    }

    /// One that has no message is kept, since its id still says where to resume.
    fn finish(self, replies: &Replies) -> Vec<Sse> {
        let Self { event, data, is_too_large } = self;
        let data = data.trim_ascii_end();
        if event.event.as_deref() == Some(ENDPOINT) {
            return vec![event.data(String::from_utf8_lossy(data))];
        }
        let messages = if is_too_large {
            Vec::from_iter(replies::too_large(data))
        } else {
            replies.read_shared(data)
        };
        if messages.is_empty() {
            return vec![event];
        }
        messages.into_iter().map(|message| event.clone().data(packed(message))).collect()
    }
}

fn packed(mut message: ServerJsonRpcMessage) -> String {
    if let JsonRpcMessage::Response(response) = &mut message
        && let ServerResult::CustomResult(CustomResult(result)) = &mut response.result
    {
        *result = json!({ PACKED: result.to_string() });
    }
    serde_json::to_string(&message).expect("it was JSON")
}

/// A result as its server sent it.
pub(in crate::upstream) fn unpacked(result: Value) -> Value {
    let text = result.get(PACKED).and_then(Value::as_str);
    text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or(result)
}
