//! Claude Code.

use deedlog_events::call::Outcome;
use deedlog_events::origin::Client;
use serde_json::Value;

use crate::call::{Call, End, subagent};
use crate::event::{Event, Told};
use crate::json::{Fields, text_of};

/// How the model is told that a call was not let through.
const REFUSALS: [&str; 7] = [
    "The user doesn't want to",
    "PreToolUse:",
    "Permission to use",
    "Permission for this",
    "Claude requested permissions",
    "This command requires approval",
    "deedlog holds this",
];

pub(super) fn read(name: &str, mut payload: Fields) -> Told {
    let told = super::common(Client::Claude, &mut payload);
    let prompt_id = payload.text("prompt_id");
    let subagent = subagent(payload.text("agent_id"), payload.text("agent_type"));
    let call = |fields: &mut Fields| Call {
        id: fields.text("tool_use_id"),
        arguments: fields.take("tool_input"),
        subagent: subagent.clone(),
        ..named(fields)
    };
    let duration_ms = payload.take("duration_ms").as_u64();
    let event = match name {
        "SessionStart" => Event::Start,
        "UserPromptSubmit" => Event::Prompt { id: prompt_id, text: payload.text("prompt") },
        "PreToolUse" => {
            let call = call(&mut payload);
            Event::before(Call { details: payload.rest(), ..call })
        }
        "PostToolUse" => {
            let response = payload.take("tool_response");
            let status = status_of(&response);
            Event::After(vec![
                call(&mut payload).ended(End { duration_ms, ..End::new(status, response) }),
            ])
        }
        "PostToolUseFailure" => {
            let status = if *payload.get("is_interrupt") == true {
                Outcome::Cancelled
            } else {
                Outcome::Error
            };
            let end = End { duration_ms, ..End::failed(status, payload.text("error")) };
            Event::After(vec![call(&mut payload).ended(end)])
        }
        // It alone tells of calls that did not run.
        "PostToolBatch" => {
            let unrun = payload.objects("tool_calls").into_iter().filter_map(|mut fields| {
                let end = unrun(&text_of(fields.get("tool_response")))?;
                Some(call(&mut fields).ended(end))
            });
            Event::After(unrun.collect())
        }
        "Stop" | "StopFailure" | "SubagentStop" => {
            Event::TurnEnd(subagent.map(|it| it.id).unwrap_or_default())
        }
        "SessionEnd" => Event::End,
        _ => Event::Other,
    };
    Told { event, ..told }
}

/// Of a call that has not failed. A command in the background has not ended either.
pub(crate) fn status_of(response: &Value) -> Outcome {
    if response["interrupted"] == true {
        Outcome::Cancelled
    } else if response["backgroundTaskId"].is_string() {
        Outcome::Unknown
    } else {
        Outcome::Success
    }
}

/// The end of a call whose result says that it did not run.
pub(crate) fn unrun(result: &str) -> Option<End> {
    if let Some(error) = result.strip_prefix("<tool_use_error>") {
        return Some(End::unrun(
            Outcome::Error,
            error.trim_end_matches("</tool_use_error>").to_owned(),
        ));
    }
    let is_refusal = REFUSALS.iter().any(|start| result.starts_with(start));
    is_refusal.then(|| End::unrun(Outcome::Cancelled, result.to_owned()))
}

/// A server's name may itself have two underscores, or characters that a tool's name cannot.
fn named(fields: &mut Fields) -> Call {
    let name = fields.text("tool_name");
    let server = fields.object("mcp_server").text("name");
    let tool = name.strip_prefix(&format!("mcp__{server}__")).map(str::to_owned);
    match tool {
        Some(tool) if !server.is_empty() => Call { server, tool, ..Call::default() },
        _ => Call::named(name),
    }
}
