//! JSON as rmcp's types.

use rmcp::model::*;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// By way of text: from a `Value`, rmcp's untagged types cannot take an integer of over 64 bits.
pub(super) fn typed<T: DeserializeOwned>(value: &Value) -> Result<T, ErrorData> {
    let malformed =
        |error| ErrorData::internal_error(format!("a server's answer is malformed: {error}"), None);
    serde_json::from_str(&value.to_string()).map_err(malformed)
}
