//! Codex.

use deedlog_events::call::Outcome;
use deedlog_events::origin::Client;

use crate::call::{Call, End, subagent};
use crate::event::{Event, Told};
use crate::json::Fields;
use crate::transcripts;

pub(super) fn read(name: &str, mut payload: Fields) -> Told {
    let told = super::common(Client::Codex, &mut payload);
    let turn_id = payload.text("turn_id");
    let subagent = subagent(payload.text("agent_id"), payload.text("agent_type"));
    let call = Call {
        id: payload.text("tool_use_id"),
        arguments: payload.take("tool_input"),
        subagent: subagent.clone(),
        ..Call::named(payload.text("tool_name"))
    };
    let event = match name {
        "SessionStart" if subagent.is_none() => Event::Start,
        "UserPromptSubmit" if subagent.is_none() => {
            Event::Prompt { id: turn_id, text: payload.text("prompt") }
        }
        "PreToolUse" => Event::before(Call { details: payload.rest(), ..call }),
        "PostToolUse" => {
            let response = payload.take("tool_response");
            let end = if call.server.is_empty() && call.tool == "Bash" {
                // Only the transcript has a command's exit status.
                let known = told
                    .transcript
                    .as_deref()
                    .and_then(|path| transcripts::end_of(Client::Codex, path, &call.id));
                End { response, ..known.unwrap_or_else(|| End::exited(None, Default::default())) }
            } else {
                End::new(
                    if response["isError"] == true { Outcome::Error } else { Outcome::Success },
                    response,
                )
            };
            Event::After(vec![call.ended(end)])
        }
        "Stop" | "SubagentStop" => Event::TurnEnd(subagent.map(|it| it.id).unwrap_or_default()),
        "SessionEnd" => Event::End,
        _ => Event::Other,
    };
    Told { event, ..told }
}
