//! Tool results, as JSON, so that an upstream's pass through whole.

use serde::Serialize;
use serde_json::{Value, json};

/// A tool's result, or the protocol error that an upstream answered with.
pub(crate) type Reply = Result<Value, rmcp::ErrorData>;

/// A built-in tool's answer: as structured content, and as the same JSON in a text block.
pub(crate) fn structured(answer: impl Serialize) -> Value {
    let answer = json!(answer);
    json!({ "content": [text(answer.to_string())], "structuredContent": answer, "isError": false })
}

pub(crate) fn text(text: impl Into<String>) -> Value {
    json!({ "type": "text", "text": text.into() })
}

/// A refusal or a failure, with a stable code.
#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub(crate) code: &'static str,
    pub(crate) message: String,
}

impl Failure {
    pub(crate) fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub(crate) fn result(&self) -> Value {
        let structured = json!({ "code": self.code, "message": self.message });
        let mut result = json!({ "content": [text(&self.message)], "structuredContent": structured, "isError": true });
        annotate(&mut result, "code", self.code);
        result
    }
}

impl From<deedlog_client::Error> for Failure {
    fn from(error: deedlog_client::Error) -> Self {
        use deedlog_client::Code;
        let code = match error.code {
            Code::InvalidArgument => "invalid_arguments",
            Code::PermissionDenied | Code::Unauthenticated => "not_permitted",
            Code::NotFound => "not_found",
            Code::FailedPrecondition | Code::AlreadyExists => "conflict",
            _ => "ledger_unavailable",
        };
        Self::new(code, error.message)
    }
}

/// The texts of a result's text blocks and embedded text resources.
pub(crate) fn texts(result: &Value) -> impl Iterator<Item = &str> {
    result["content"].as_array().into_iter().flatten().filter_map(text_of)
}

pub(crate) fn text_of(block: &Value) -> Option<&str> {
    block["text"].as_str().or_else(|| block["resource"]["text"].as_str())
}

/// Notes something of ours in a result's `_meta`.
pub(crate) fn annotate(result: &mut Value, key: &str, value: impl Serialize) {
    if !result["_meta"].is_object() {
        result["_meta"] = json!({});
    }
    // An upstream may be another deedlog, or may pose as one.
    if !result["_meta"]["deedlog"].is_object() {
        result["_meta"]["deedlog"] = json!({});
    }
    result["_meta"]["deedlog"][key] = json!(value);
}

/// The answer to a one-way call.
pub(crate) fn accepted(call_id: &str) -> Value {
    structured(json!({ "status": "accepted", "call_id": call_id }))
}
