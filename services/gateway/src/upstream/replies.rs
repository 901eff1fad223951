//! Reads what a server sends, on any transport. Results stay JSON: rmcp's types would drop the fields they do not know.

use std::collections::HashMap;
use std::sync::LazyLock;

use parking_lot::Mutex;
use regex::bytes::Regex;
use rmcp::model::*;
use serde_json::{Value, json};

use crate::catalog::schema::drop_unreadable_parts;
use crate::{MAX_MESSAGE_BYTES, reply, wire};

/// The codes of errors that stand in for a reply. They never leave the gateway.
pub(super) const TOO_LARGE: ErrorCode = ErrorCode(i32::MIN);
pub(super) const UNREADABLE: ErrorCode = ErrorCode(i32::MIN + 1);

const REPAIRED: &str = "The server's reply was not valid JSON. Null stands for what was no number, and U+FFFD for what was no character.";
/// How many places on a line are tried for a message.
const MAX_STARTS: usize = 8;

static MESSAGE_START: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\{\s*"(?:jsonrpc|id|result|error|method)"\s*:"#));
/// It tells a message from a line of a log in JSON.
static VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r#""jsonrpc"\s*:"#));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

#[derive(Default)]
pub(super) struct Replies {
    /// The requests that wait, each with whether rmcp itself reads its result.
    open: Mutex<HashMap<String, (RequestId, bool)>>,
}

impl Replies {
    pub(super) fn note_sent(&self, message: &ClientJsonRpcMessage) {
        use ClientRequest::{
            DiscoverRequest, InitializeRequest, ListToolsRequest, SubscriptionsListenRequest,
        };
        let JsonRpcMessage::Request(JsonRpcRequest { id, request, .. }) = message else { return };
        let is_typed = matches!(
            request,
            InitializeRequest(_)
                | DiscoverRequest(_)
                | SubscriptionsListenRequest(_)
                | ListToolsRequest(_)
        );
        let mut open = self.open.lock();
        // Those that were never answered must not add up.
        if open.len() >= crate::pipeline::MAX_OPEN_CALLS {
            open.retain(|_, (_, is_typed)| *is_typed);
        }
        open.insert(id.to_string(), (id.clone(), is_typed));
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
            Err(error) => {
                let mut starts = MESSAGE_START.find_iter(text).take(MAX_STARTS);
                starts.find_map(|at| self.salvage(text, at.start(), &error)).unwrap_or_default()
            }
        }
    }

    /// As [`Self::read`], where nothing but an id tells which request is meant. An error that has none
    /// is about the one request that is open, if there is but one.
    pub(super) fn read_shared(&self, text: &[u8]) -> Vec<ServerJsonRpcMessage> {
        let mut messages = self.read(text);
        for message in &mut messages {
            if let JsonRpcMessage::Error(error @ JsonRpcError { id: None, .. }) = message
                && let mut open = self.open.lock()
                && open.len() == 1
            {
                error.id = open.drain().next().map(|(_, (id, _))| id);
                error.error.code = UNREADABLE;
            }
        }
        messages
    }

    /// Servers print other things too, and not always on lines of their own. None where no message begins at `start`.
    fn salvage(
        &self,
        line: &[u8],
        start: usize,
        error: &serde_json::Error,
    ) -> Option<Vec<ServerJsonRpcMessage>> {
        let text = Some(&line[start..]).filter(|text| VERSION.is_match(text))?;
        let repaired = wire::repair(text);
        let values = serde_json::Deserializer::from_str(&repaired).into_iter::<Value>();
        let mut values: Vec<Value> = values.map_while(Result::ok).collect();
        // After other words a message may be a quotation in a log, and that may be cut short.
        if values.is_empty() && (start == 0 || text.ends_with(b"}")) {
            return stand_in(text, UNREADABLE, format!("it is not JSON: {error}"))
                .map(|it| vec![it]);
        }
        values.retain(|value| start == 0 || value["method"].as_str().is_none_or(is_harmless_twice));
        let results = values.iter_mut().filter_map(|value| value.get_mut("result"));
        for result in results.filter(|result| result.is_object() && repaired.as_bytes() != text) {
            reply::annotate(result, "warning", REPAIRED);
        }
        let messages: Vec<_> = values.into_iter().filter_map(|value| self.message(value)).collect();
        (!messages.is_empty()).then_some(messages)
    }

    fn message(&self, mut message: Value) -> Option<ServerJsonRpcMessage> {
        message.get("jsonrpc")?;
        if message["method"].is_string() {
            return serde_json::from_str(&message.to_string()).ok();
        }
        let id: Option<RequestId> = serde_json::from_str(&message["id"].to_string()).ok();
        let sent = id.as_ref().and_then(|id| self.open.lock().remove(&id.to_string()));
        if message["error"].is_object()
            || message["error"].is_string() && message["result"].is_null()
        {
            return Some(JsonRpcMessage::error(error_of(message["error"].take()), id));
        }
        let result = message["result"].take();
        let typed = sent.filter(|(_, is_typed)| *is_typed).and_then(|_| typed(result.clone()));
        let result = typed.unwrap_or(ServerResult::CustomResult(CustomResult(result)));
        Some(JsonRpcMessage::response(result, id?))
    }
}

fn is_harmless_twice(method: &str) -> bool {
    ["ping", "roots/list"].contains(&method)
        || method.starts_with("notifications/") && method != "notifications/cancelled"
}

/// The error for a reply of which at least the two ends are in `text`.
pub(super) fn too_large(text: &[u8]) -> Option<ServerJsonRpcMessage> {
    stand_in(text, TOO_LARGE, String::new())
}

/// A request becomes one that no client can answer, so that its server gets an error too.
fn stand_in(text: &[u8], code: ErrorCode, message: String) -> Option<ServerJsonRpcMessage> {
    let id = wire::id_in(text)?;
    Some(if wire::is_reply(text) {
        JsonRpcMessage::error(ErrorData::new(code, message, None), Some(id))
    } else {
        JsonRpcMessage::request(
            ServerRequest::CustomRequest(CustomRequest::new("unreadable", None)),
            id,
        )
    })
}

/// rmcp would refuse a whole result for one odd part.
fn typed(mut result: Value) -> Option<ServerResult> {
    if let Some(tools) = result.get_mut("tools").and_then(Value::as_array_mut) {
        tools.iter_mut().for_each(drop_unreadable_parts);
        tools.retain(|tool| tool["name"].is_string());
    }
    if result.get("protocolVersion").is_some() {
        // A session of the older era goes only by which capabilities there are.
        let offered = result["capabilities"].as_object().into_iter().flatten();
        let offered = offered.filter(|(_, how)| !how.is_null() && **how != false);
        let capabilities = offered.map(|(name, _)| (name, json!({})));
        let instructions = result["instructions"].as_str();
        result = json!({
            "protocolVersion": result["protocolVersion"],
            "capabilities": Value::from_iter(capabilities),
            "serverInfo": { "name": "", "version": "" },
            "instructions": instructions,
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
