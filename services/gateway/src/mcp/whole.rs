//! Sends a result as the JSON that it is, past rmcp's types, which drop what they do not know.
//!
//! The handler packs it into the `_meta` of an empty result, and the transport takes it out again.

use indexmap::IndexMap;
use rmcp::ErrorData;
use rmcp::model::MetaObject;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::typed::typed;

const PACKED: &str = "deedlog/whole";

type Members<'a> = IndexMap<String, &'a RawValue>;

#[derive(Serialize, Deserialize)]
struct Response<'a> {
    jsonrpc: &'a str,
    id: &'a RawValue,
    #[serde(borrow)]
    result: Members<'a>,
}

/// `list` is the member that a result of this type must have, and `meta` gives its `_meta`.
pub(super) fn pack<T: DeserializeOwned>(
    list: &str,
    mut result: Value,
    meta: fn(&mut T) -> &mut Option<MetaObject>,
) -> Result<T, ErrorData> {
    if result[list].is_null() {
        result[list] = json!([]);
    }
    // rmcp says that, to the clients that know of it.
    result.as_object_mut().map(|members| members.shift_remove("resultType"));
    let mut packed = typed(&json!({ list: [] }))?;
    meta(&mut packed).get_or_insert_default().insert(PACKED.into(), result);
    Ok(packed)
}

/// None for a message that has nothing packed.
pub fn unpack(message: &[u8]) -> Option<Vec<u8>> {
    let mut response: Response<'_> = serde_json::from_slice(message).ok()?;
    let mut meta: Members<'_> =
        serde_json::from_str(response.result.shift_remove("_meta")?.get()).ok()?;
    let mut whole: Members<'_> = serde_json::from_str(meta.shift_remove(PACKED)?.get()).ok()?;
    if let Some(own) = whole.shift_remove("_meta") {
        meta.extend(serde_json::from_str::<Members<'_>>(own.get()).unwrap_or_default());
    }
    let merged = to_raw_value(&meta).ok()?;
    response.result.extend(whole);
    response.result.extend((!meta.is_empty()).then(|| ("_meta".to_owned(), &*merged)));
    serde_json::to_vec(&response).ok()
}
