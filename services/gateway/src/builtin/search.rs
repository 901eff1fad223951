//! `retrieve_tools` and `search_tools`: one search, with the advice that suits each surface.

use std::collections::{BTreeMap, BTreeSet};

use deedlog_events::call::{Class, Variant};
use serde_json::{Value, json};

use super::answer::{Answer, count};
use crate::catalog::Tool;
use crate::reply::Failure;
use crate::{Caller, Gateway};

const DEFAULT_LIMIT: usize = 10;
const BY_INTENT: &str = "Call a tool with the variant in its call_with: call_tool_read, call_tool_write or \
    call_tool_destructive. Pass its name, its args, and an intent whose operation_type matches the variant, with a short reason.";
const BY_CONFIRMATION: &str = "Call a tool with call_tool, passing tool_name and arguments. Unless its class is read, \
    also set confirm_write to true. Where its context is project or organization, pass project_id or organization_id.";

pub(super) fn describe() -> (&'static str, Value) {
    let properties = json!({
        "query": { "type": "string", "maxLength": 4000, "description": "What you want to do, in a few words." },
        "limit": { "type": "integer", "minimum": 1, "maximum": 100, "default": DEFAULT_LIMIT },
    });
    (
        "Finds the tools of all connected servers that suit a task, with their schemas and how to call each. Use it first.",
        json!({ "type": "object", "properties": properties, "required": ["query"] }),
    )
}

impl Gateway {
    pub(super) async fn search_tools(
        &self,
        caller: &Caller,
        arguments: &Value,
        compact: bool,
    ) -> Result<Answer, Failure> {
        let query = arguments["query"].as_str().unwrap_or_default();
        let limit = count(&arguments["limit"]).unwrap_or(DEFAULT_LIMIT);
        let catalog = self.settled_catalog().await;
        let (hits, warning) = match query.trim() {
            "" | "*" => {
                (catalog.usable(caller).take(limit).map(|tool| (&**tool, 0.0)).collect(), None)
            }
            query => catalog
                .search(&self.rankers().tools, caller, query, limit)
                .await
                .map_err(|error| Failure::new("search_failed", error.to_string()))?,
        };
        let servers: BTreeSet<&str> = hits.iter().map(|(tool, _)| tool.server.as_str()).collect();
        let instructions: BTreeMap<_, _> = servers
            .into_iter()
            .filter_map(|server| Some((server, self.instructions(caller, server)?)))
            .collect();
        let tools: Vec<Value> =
            hits.into_iter().map(|(tool, score)| hit(tool, score, compact)).collect();
        let mut answer = json!({ "tools": tools, "usage_instructions": if compact { BY_CONFIRMATION } else { BY_INTENT } });
        if !instructions.is_empty() {
            answer["server_instructions"] = json!(instructions);
        }
        let mut absent = self.health(|server| caller.sees(server));
        absent.retain(|health| health.status != "ready");
        if !absent.is_empty() {
            answer["unavailable_servers"] = json!(absent);
        }
        if let Some(warning) = warning {
            answer["warnings"] = json!([warning]);
        }
        self.name_changes(caller, &mut answer);
        Ok(answer.into())
    }
}

fn hit(tool: &Tool, score: f32, compact: bool) -> Value {
    let mut definition = tool.definition();
    let mut hit = json!({
        "name": tool.full_name,
        "server": tool.server,
        "description": definition["description"].as_str().unwrap_or_default(),
        "annotations": definition.get("annotations").unwrap_or(&json!({})),
        "score": score,
        "class": tool.class,
        "call_with": tool.class.variant(),
        "context": tool.context,
    });
    hit["inputSchema"] = definition["inputSchema"].take();
    if let Some(meta) = definition.get_mut("_meta") {
        hit["_meta"] = meta.take();
    }
    if compact {
        hit["call_with"] = json!(Variant::CallTool);
        hit["needs_confirm_write"] = json!(tool.class > Class::Read);
    }
    hit
}
