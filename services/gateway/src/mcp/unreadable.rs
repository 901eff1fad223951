//! A client's message that cannot be read. It is refused, and that is recorded.
//!
//! A repair could change what a call does, so it serves only to say which call was meant.

use std::sync::Arc;

use rmcp::model::*;
use serde_json::{Value, json};

use crate::request::{Request, UNREADABLE};
use crate::{Caller, Gateway, MAX_MESSAGE_BYTES, wire};

pub struct Unreadable {
    id: Option<RequestId>,
    /// As far as it could be repaired.
    message: Value,
    error: ErrorData,
    is_reply: bool,
}

impl Unreadable {
    /// The message in `text`, or else what is wrong with it.
    pub fn parse(text: &[u8]) -> Result<ClientJsonRpcMessage, Box<Self>> {
        match serde_json::from_slice(text) {
            // That is what rmcp makes of a request whose parameters have the wrong shape.
            Ok(JsonRpcMessage::Request(JsonRpcRequest {
                id,
                request: ClientRequest::CustomRequest(call),
                ..
            })) if call.method == "tools/call" => Self::call(id, call),
            Ok(message) => Ok(message),
            Err(fault) => Err(Self::of(text, &fault)),
        }
    }

    fn of(text: &[u8], fault: &serde_json::Error) -> Box<Self> {
        let error = if fault.is_data() {
            ErrorData::invalid_request("the message is not one request of JSON-RPC 2.0", None)
        } else {
            ErrorData::parse_error(format!("the message is not valid JSON: {fault}"), None)
        };
        let message: Value = serde_json::from_str(&wire::repair(text)).unwrap_or_default();
        let id =
            serde_json::from_str(&message["id"].to_string()).ok().or_else(|| wire::id_in(text));
        Box::new(Self { id, message, error, is_reply: wire::is_reply(text) })
    }

    /// `ends` are the message's first and last bytes.
    pub(super) fn too_long(ends: &[u8]) -> Box<Self> {
        let problem = format!("the message is over the limit of {MAX_MESSAGE_BYTES} bytes");
        let error = ErrorData::invalid_request(problem, None);
        Box::new(Self {
            id: wire::id_in(ends),
            message: Value::Null,
            error,
            is_reply: wire::is_reply(ends),
        })
    }

    /// Null arguments are none.
    fn call(id: RequestId, call: CustomRequest) -> Result<ClientJsonRpcMessage, Box<Self>> {
        let mut message =
            json!({ "jsonrpc": "2.0", "id": id, "method": call.method, "params": call.params });
        if message["params"].get("arguments").is_some_and(Value::is_null) {
            message["params"]["arguments"] = json!({});
            if let Some(meta) = call.extensions.get::<RequestMetaObject>() {
                message["params"]["_meta"] = json!(meta);
            }
            return Self::parse(message.to_string().as_bytes());
        }
        let problem = "tools/call takes a name that is a string, and arguments that are an object";
        let error = ErrorData::invalid_params(problem, None);
        Err(Box::new(Self { id: Some(id), message, error, is_reply: false }))
    }

    /// An answer or a notification gets no reply, and so is passed on: as it was repaired, or else as an error.
    pub(super) fn repaired(&self) -> Option<ClientJsonRpcMessage> {
        let message = serde_json::from_str(&self.message.to_string()).ok();
        match &self.id {
            Some(id) if self.is_reply => message
                .or_else(|| Some(JsonRpcMessage::error(self.error.clone(), Some(id.clone())))),
            Some(_) => None,
            None => message,
        }
    }

    /// Records the refusal, and gives the JSON-RPC reply.
    pub async fn reply(self, gateway: &Arc<Gateway>, caller: &Caller) -> Value {
        let params = &self.message["params"];
        let name = params["name"].as_str().filter(|_| self.message["method"] == "tools/call");
        let arguments = params["arguments"].as_object().cloned().unwrap_or_default();
        let mut request = match name {
            Some(name) => gateway.request_on_surface(name, arguments),
            None => Request::unlisted(UNREADABLE.into(), json!({})),
        };
        request.problem = Some(self.error.message.to_string());
        let _ = gateway.call(caller, request, caller.link()).await;
        json!({ "jsonrpc": "2.0", "id": self.id, "error": self.error })
    }
}
