//! Reads what a server sends, on any transport. Results stay JSON: rmcp's types would drop the fields they do not know.

use std::collections::HashSet;
use std::sync::LazyLock;

use parking_lot::Mutex;
use regex::bytes::Regex;
use rmcp::model::*;
use serde_json::Value;

use crate::{MAX_MESSAGE_BYTES, reply, wire};

/// The codes of errors that stand in for a reply. They never leave the gateway.
pub(super) const TOO_LARGE: ErrorCode = ErrorCode(i32::MIN);
pub(super) const UNREADABLE: ErrorCode = ErrorCode(i32::MIN + 1);

const REPAIRED: &str = "The server's reply was not valid JSON. Null stands for what was no number, and U+FFFD for what was no character.";

static MESSAGE_START: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\{\s*"(?:jsonrpc|id|result|error|method)"\s*:"#).expect("a valid pattern")
});
static REPLY_MEMBER: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""(?:(result|error)|method)"\s*:"#).expect("a valid pattern"));

#[derive(Default)]
pub(super) struct Replies {
    /// The requests whose results rmcp itself reads.
    typed: Mutex<HashSet<String>>,
}

impl Replies {
    pub(super) fn note_sent(&self, message: &ClientJsonRpcMessage) {
        use ClientRequest::{
            DiscoverRequest, InitializeRequest, ListToolsRequest, SubscriptionsListenRequest,
        };
        let JsonRpcMessage::Request(JsonRpcRequest { id, request, .. }) = message else { return };
        if let InitializeRequest(_)
        | DiscoverRequest(_)
        | SubscriptionsListenRequest(_)
        | ListToolsRequest(_) = request
        {
            self.typed.lock().insert(id.to_string());
        }
    }

    /// The messages in a line, an event or a body. A reply that cannot be read becomes an error.
    pub(super) fn read(&self, text: &[u8]) -> Vec<ServerJsonRpcMessage> {
        if text.len() > MAX_MESSAGE_BYTES {
            return Vec::from_iter(too_large(text));
        }
        match serde_json::from_slice(text) {
            Ok(Value::Array(batch)) => {
                batch.into_iter().filter_map(|it| self.message(it)).collect()
            }
            Ok(message) => Vec::from_iter(self.message(message)),
            Err(error) => self.salvage(text, &error),
        }
    }

    /// Servers print other things too, and not always on lines of their own.
    fn salvage(&self, text: &[u8], error: &serde_json::Error) -> Vec<ServerJsonRpcMessage> {
        let Some(start) = MESSAGE_START.find(text) else { return Vec::new() };
        let (noise, text) = text.split_at(start.start());
        let repaired = wire::repair(text);
        let values = serde_json::Deserializer::from_str(&repaired).into_iter::<Value>();
        let mut values: Vec<Value> = values.map_while(Result::ok).collect();
        // After other words a message may be a quotation in a log, and that may be cut short.
        if values.is_empty() && (noise.is_empty() || text.ends_with(b"}")) {
            return Vec::from_iter(stand_in(text, UNREADABLE, format!("it is not JSON: {error}")));
        }
        values.retain(|value| noise.is_empty() || value.get("method").is_none());
        let results = values.iter_mut().filter_map(|value| value.get_mut("result"));
        for result in results.filter(|result| result.is_object() && repaired.as_bytes() != text) {
            reply::annotate(result, "warning", REPAIRED);
        }
        values.into_iter().filter_map(|value| self.message(value)).collect()
    }

    fn message(&self, mut message: Value) -> Option<ServerJsonRpcMessage> {
        let members = message.as_object_mut()?;
        if members.contains_key("method") {
            members.insert("jsonrpc".into(), "2.0".into());
            return serde_json::from_str(&message.to_string()).ok();
        }
        let id: Option<RequestId> = serde_json::from_str(&message["id"].to_string()).ok();
        if !message["error"].is_null() {
            return Some(JsonRpcMessage::error(error_of(message["error"].take()), id));
        }
        // Some servers log in JSON.
        message.get("result").or(message.get("jsonrpc"))?;
        let id = id?;
        let result = message["result"].take();
        let is_typed = self.typed.lock().remove(&id.to_string());
        let typed = is_typed.then(|| typed(&result)).flatten();
        let result = typed.unwrap_or(ServerResult::CustomResult(CustomResult(result)));
        Some(JsonRpcMessage::response(result, id))
    }
}

/// The error for a reply of which at least the two ends are in `text`.
pub(super) fn too_large(text: &[u8]) -> Option<ServerJsonRpcMessage> {
    stand_in(text, TOO_LARGE, String::new())
}

fn stand_in(text: &[u8], code: ErrorCode, message: String) -> Option<ServerJsonRpcMessage> {
    let is_reply = REPLY_MEMBER.captures(text).is_none_or(|found| found.get(1).is_some());
    let id = wire::id_in(text).filter(|_| is_reply)?;
    Some(JsonRpcMessage::error(ErrorData::new(code, message, None), Some(id)))
}

/// rmcp would refuse a whole list of tools for one that it cannot read.
fn typed(result: &Value) -> Option<ServerResult> {
    let mut result = result.clone();
    if let Some(tools) = result.get_mut("tools").and_then(Value::as_array_mut) {
        tools.retain_mut(|tool| {
            if tool.is_object() && !tool["inputSchema"].is_object() {
                tool["inputSchema"] = serde_json::json!({});
            }
            serde_json::from_str::<Tool>(&tool.to_string()).is_ok()
        });
    }
    serde_json::from_str(&result.to_string()).ok()
}

/// Whatever its shape.
fn error_of(mut error: Value) -> ErrorData {
    let code = error["code"].as_i64().and_then(|code| code.try_into().ok());
    let words = error["message"].as_str().or(error.as_str());
    let message = words.map_or_else(|| error.to_string(), str::to_owned);
    let data = error.get_mut("data").map(Value::take);
    ErrorData::new(code.map_or(ErrorCode::INTERNAL_ERROR, ErrorCode), message, data)
}
