//! JSON as rmcp's types.

use rmcp::model::*;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::reply;

/// By way of text: from a `Value`, rmcp's untagged types cannot take an integer of over 64 bits.
pub(super) fn typed<T: DeserializeOwned>(value: &Value) -> Result<T, ErrorData> {
    let malformed =
        |error| ErrorData::internal_error(format!("a server's answer is malformed: {error}"), None);
    serde_json::from_str(&value.to_string()).map_err(malformed)
}

/// The tool has run, so a block of a type that rmcp does not know must not fail the call.
pub(super) fn typed_tool_result(mut result: Value) -> Result<CallToolResult, ErrorData> {
    typed(&result).or_else(|_| {
        for block in result["content"]
            .as_array_mut()
            .into_iter()
            .flatten()
            .filter(|block| typed::<ContentBlock>(block).is_err())
        {
            *block = reply::text(block.to_string());
        }
        typed(&result)
    })
}
