//! Copilot CLI. Its payloads are in camel case, or in snake case where the event is registered with a capital.

use deedlog_events::call::Outcome;
use deedlog_events::origin::Client;
use serde_json::Value;

use crate::call::{Call, End, subagent};
use crate::event::{Event, Told};
use crate::json::{Fields, unwrapped};

const BUILT_IN_SERVER: &str = "github-mcp-server";

/// In camel case a payload does not name its event. It is that of the first of these keys that it has.
const TELLING_KEYS: [(&str, &str); 8] = [
    ("hookName", "other"),
    ("toolResult", "posttooluse"),
    ("error", "posttoolusefailure"),
    ("toolName", "pretooluse"),
    ("prompt", "userpromptsubmitted"),
    ("source", "sessionstart"),
    ("stopReason", "agentstop"),
    ("reason", "sessionend"),
];

pub(super) fn read(name: &str, mut payload: Fields) -> Told {
    let by_keys =
        TELLING_KEYS.iter().find(|(key, _)| !payload.get(key).is_null()).map(|(_, name)| *name);
    let name = by_keys.filter(|_| name.is_empty()).unwrap_or(name).to_lowercase();
    // A subagent has a session of its own.
    let session = payload.first_text(&["parentAgentId", "sessionId", "session_id"]);
    let folder = payload.text("cwd");
    let subagent = subagent(payload.text("agentId"), payload.text("agentType"));
    let call = Call {
        arguments: unwrapped(either(&mut payload, ["toolArgs", "tool_input"])),
        subagent: subagent.clone(),
        ..named(payload.first_text(&["toolName", "tool_name"]))
    };
    let event = match name.as_str() {
        "sessionstart" if subagent.is_none() => Event::Start,
        "userpromptsubmitted" | "userpromptsubmit" if subagent.is_none() => {
            Event::Prompt { id: String::new(), text: payload.text("prompt") }
        }
        "pretooluse" => Event::before(Call { details: payload.rest(), ..call }),
        "posttooluse" => {
            let end = end_of(&call, either(&mut payload, ["toolResult", "tool_result"]));
            Event::After(vec![call.ended(end)])
        }
        "posttoolusefailure" if !call.tool.is_empty() => {
            Event::After(vec![call.ended(End::failed(Outcome::Error, payload.text("error")))])
        }
        "agentstop" | "stop" | "subagentstop" => {
            Event::TurnEnd(subagent.map(|it| it.id).unwrap_or_default())
        }
        "sessionend" => Event::End,
        _ => Event::Other,
    };
    let is_passed_over = matches!(event, Event::Other) && by_keys.is_some() && !session.is_empty();
    let event = if is_passed_over { Event::After(Vec::new()) } else { event };
    Told { client: Client::Copilot, session, folder, transcript: None, event }
}

fn either(payload: &mut Fields, keys: [&str; 2]) -> Value {
    keys.map(|key| payload.take(key)).into_iter().find(|value| !value.is_null()).unwrap_or_default()
}

/// An MCP tool is `SERVER-TOOL`, and both may have dashes. None of Copilot's own has one.
fn named(name: String) -> Call {
    let Some((first_word, _)) = name.split_once('-') else {
        return Call { tool: name, ..Call::default() };
    };
    let config =
        deedlog_config::client_folder(Client::Copilot).map(|folder| folder.join("mcp-config.json"));
    let mut servers = config.map(|file| deedlog_config::server_names(&file)).unwrap_or_default();
    servers.extend([BUILT_IN_SERVER, first_word].map(str::to_owned));
    let split = servers.into_iter().filter_map(|server| {
        let tool = name.strip_prefix(&server)?.strip_prefix('-').filter(|tool| !tool.is_empty())?;
        Some(Call { tool: tool.to_owned(), server, ..Call::default() })
    });
    split.max_by_key(|call| call.server.len()).unwrap_or(Call { tool: name, ..Call::default() })
}

fn end_of(call: &Call, result: Value) -> End {
    let member = |keys: [&str; 2]| {
        keys.iter().find_map(|key| result[key].as_str()).unwrap_or_default().to_owned()
    };
    let text = member(["textResultForLlm", "text_result_for_llm"]);
    match member(["resultType", "result_type"]).as_str() {
        // A command that has failed is a success to Copilot, and one that still runs has no exit status.
        "success" if call.server.is_empty() && call.tool.eq_ignore_ascii_case("bash") => {
            let last_line = text
                .trim_end()
                .lines()
                .last()
                .and_then(|line| line.strip_prefix('<')?.strip_suffix('>'));
            let code = last_line.and_then(|line| line.rsplit_once("exit code ")?.1.parse().ok());
            End::exited(code, result)
        }
        "success" => End::new(Outcome::Success, result),
        "denied" | "rejected" => End::unrun(Outcome::Cancelled, text),
        "timeout" => End::failed(Outcome::Timeout, text),
        "failure" => End::failed(Outcome::Error, text),
        _ => End::new(Outcome::Unknown, result),
    }
}
