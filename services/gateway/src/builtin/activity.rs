//! `list_activity`: the caller's own calls, or everyone's for an auditor.

use deedlog_client::proto::{ActivityFilter, ListActivityRequest};
use deedlog_events::call::Class;
use serde::Deserialize;
use serde_json::{Value, json};

use super::answer::{Answer, count};
use crate::Caller;
use crate::reply::Failure;

const DEFAULT_LIMIT: usize = 20;

pub(super) fn describe() -> (&'static str, Value) {
    let text = json!({ "type": "string" });
    let time =
        json!({ "type": "string", "description": "RFC 3339, a date, or an age such as 2h." });
    let properties = json!({
        "type": { "type": "string", "description": "tool_call, internal_tool_call or memory." },
        "intent_type": { "type": "string", "enum": Class::NAMES },
        "status": { "type": "string", "description": "running, held, success, error, blocked, timeout, cancelled or unknown." },
        "server": text, "tool": text, "agent": text, "run_id": text, "agent_run_id": { "type": "string", "description": "The run that this call belongs to." },
        "grep": { "type": "string", "description": "Text in the arguments, the reason or the result." },
        "start_time": time, "end_time": time,
        "limit": { "type": "integer", "minimum": 1, "maximum": 1000, "default": DEFAULT_LIMIT },
        "offset": { "type": "integer", "minimum": 0, "maximum": 100_000 },
        "cursor": { "type": "string", "description": "The next_cursor of the page before." },
    });
    (
        "Lists your recorded calls, newest first, with their intent and status.",
        json!({ "type": "object", "properties": properties, "additionalProperties": false }),
    )
}

pub(super) async fn list(caller: &Caller, arguments: &Value) -> Result<Answer, Failure> {
    let filter = ActivityFilter::deserialize(arguments)
        .map_err(|error| Failure::new("invalid_arguments", error.to_string()))?;
    let limit = count(&arguments["limit"]).unwrap_or(DEFAULT_LIMIT);
    let offset = count(&arguments["offset"]).unwrap_or(0);
    let request = ListActivityRequest {
        filter: Some(filter),
        limit: Some(limit as u32),
        offset: offset as u32,
        cursor: arguments["cursor"].as_str().unwrap_or_default().to_owned(),
    };
    let page = caller.node.list_activity(request).await?;
    Ok(Answer { seqs: page.activities.iter().map(|row| row.seq).collect(), value: json!(page) })
}
