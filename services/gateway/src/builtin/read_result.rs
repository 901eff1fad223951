//! `read_result`: a large or one-way result, a page at a time.

use deedlog_client::proto::GetActivityRequest;
use serde_json::{Value, json};

use super::answer::{Answer, count};
use crate::reply::{self, Failure};
use crate::{Caller, Gateway, results};

const DEFAULT_LIMIT: usize = 50_000;

pub(super) fn describe() -> (&'static str, Value) {
    let properties = json!({
        "call_id": { "type": "string", "description": "From a preview, or from a one-way call's answer." },
        "offset": { "type": "integer", "minimum": 0, "default": 0, "description": "In characters." },
        "limit": { "type": "integer", "minimum": 1, "default": DEFAULT_LIMIT, "description": "In characters." },
    });
    (
        "Reads the whole text of a result that came as a preview, or the outcome of a one-way call. Results are kept for a day.",
        json!({ "type": "object", "properties": properties, "required": ["call_id"] }),
    )
}

impl Gateway {
    pub(super) async fn read_result(
        &self,
        caller: &Caller,
        arguments: &Value,
    ) -> Result<Answer, Failure> {
        let id = arguments["call_id"].as_str().unwrap_or_default();
        let not_kept = || {
            Failure::new(
                "not_found",
                "No result of yours is kept under this call_id. Results are kept for a day.",
            )
        };
        let row = caller.node.get_activity(GetActivityRequest { id: id.to_owned() }).await?;
        let mut value = json!({ "call_id": id, "status": row.status });
        match self.results.get(caller, id).await? {
            _ if row.principal != caller.principal.name => return Err(not_kept()),
            _ if row.status == "running" => {}
            None if row.status == "unknown" => {}
            None => return Err(not_kept()),
            Some(result) => {
                let offset = count(&arguments["offset"]).unwrap_or(0);
                let limit = count(&arguments["limit"]).unwrap_or(DEFAULT_LIMIT);
                let text = results::readable_text(&result);
                let total_chars = text.chars().count();
                let end = offset.saturating_add(limit);
                value["text"] = text.chars().skip(offset).take(limit).collect::<String>().into();
                value["offset"] = offset.into();
                value["next_offset"] = json!((end < total_chars).then_some(end));
                value["total_chars"] = total_chars.into();
                value["block_chars"] =
                    reply::texts(&result).map(|block| block.chars().count()).collect();
                if offset == 0 && total_chars <= limit.min(DEFAULT_LIMIT) {
                    value["result"] = result;
                }
            }
        }
        Ok(Answer { value, seqs: vec![row.updated_seq] })
    }

    /// A stored result as the answer to `resources/read`.
    pub(super) async fn read_result_as_resource(
        &self,
        caller: &Caller,
        arguments: &Value,
    ) -> Result<Answer, Failure> {
        let uri = arguments["uri"].as_str().unwrap_or_default();
        let call_id = uri.strip_prefix(results::URI_PREFIX).unwrap_or_default();
        let result = self.results.get(caller, call_id).await?;
        let result = result.ok_or_else(|| Failure::new("not_found", "no such resource"))?;
        let mut contents: Vec<Value> = reply::texts(&result)
            .map(|text| json!({ "uri": uri, "mimeType": "text/plain", "text": text }))
            .collect();
        if contents.is_empty() {
            let text = results::readable_text(&result);
            contents.push(json!({ "uri": uri, "mimeType": "application/json", "text": text }));
        }
        let mut read = json!({ "contents": contents });
        if let Some(structured) = result.get("structuredContent") {
            reply::annotate(&mut read, "structuredContent", structured);
        }
        Ok(read.into())
    }
}
