//! Cursor. `init` registers its general events, and its older ones for single tools are understood too.

use deedlog_events::call::Outcome;
use deedlog_events::origin::Client;
use serde_json::{Value, json};

use crate::call::{Call, End, subagent};
use crate::event::{Event, Told};
use crate::json::{Fields, unwrapped};

/// For an MCP tool whose server Cursor does not name.
const SOME_SERVER: &str = "mcp";

pub(super) fn read(name: &str, mut payload: Fields) -> Told {
    let session = payload.first_text(&["parent_conversation_id", "conversation_id", "session_id"]);
    let root = payload.take("workspace_roots")[0].as_str().map(str::to_owned);
    let cwd = payload.text("cwd");
    let generation = payload.text("generation_id");
    let subagent = subagent(payload.text("subagent_id"), payload.text("subagent_type"));
    let duration_ms = payload.take("duration").as_f64().map(|ms| ms as u64);
    // Who the user is comes from the connection.
    payload.first_text(&["user_email", "transcript_path"]);
    let name = name.to_lowercase();
    let call =
        Call { folder: cwd.clone(), subagent: subagent.clone(), ..call_of(&name, &mut payload) };
    let ended = |call: Call, end| Event::After(vec![call.ended(End { duration_ms, ..end })]);
    let event = match name.as_str() {
        "sessionstart" => Event::Start,
        "beforesubmitprompt" | "userpromptsubmit" => {
            Event::Prompt { id: generation, text: payload.text("prompt") }
        }
        "pretooluse" | "beforeshellexecution" | "beforemcpexecution" | "beforereadfile" => {
            payload.take("content");
            Event::before(Call { details: payload.rest(), ..call })
        }
        "posttooluse" => ended(call, end_of(unwrapped(payload.take("tool_output")))),
        "aftermcpexecution" => ended(call, end_of(unwrapped(payload.take("result_json")))),
        "aftershellexecution" => ended(call, End::exited(None, payload.take("output"))),
        "afterfileedit" => ended(call, End::new(Outcome::Success, Value::Null)),
        "posttoolusefailure" => ended(call, failure(&mut payload)),
        "stop" | "subagentstop" => Event::TurnEnd(subagent.map(|it| it.id).unwrap_or_default()),
        "sessionend" => Event::End,
        _ => Event::Other,
    };
    Told { client: Client::Cursor, session, folder: root.unwrap_or(cwd), transcript: None, event }
}

fn call_of(event: &str, payload: &mut Fields) -> Call {
    let own = |tool: &str, arguments| Call { tool: tool.to_owned(), arguments, ..Call::default() };
    match event {
        "beforeshellexecution" | "aftershellexecution" => {
            own("Shell", json!({ "command": payload.take("command") }))
        }
        "beforereadfile" => own("Read", json!({ "file_path": payload.take("file_path") })),
        "afterfileedit" => own(
            "Write",
            json!({ "file_path": payload.take("file_path"), "edits": payload.take("edits") }),
        ),
        _ => {
            let name = payload.text("tool_name");
            let mcp_tool =
                name.strip_prefix("MCP:").or(event.ends_with("mcpexecution").then_some(&name));
            let server = Some(payload.text("mcp_server_name")).filter(|server| !server.is_empty());
            // How the server is reached may hold a credential.
            payload.first_text(&["command", "url", "mcp_server_url"]);
            let named = match mcp_tool {
                Some(tool) => Call {
                    server: server.unwrap_or_else(|| SOME_SERVER.into()),
                    ..own(tool, Value::Null)
                },
                None => Call::named(name),
            };
            Call {
                id: payload.text("tool_use_id"),
                arguments: unwrapped(payload.take("tool_input")),
                ..named
            }
        }
    }
}

fn end_of(output: Value) -> End {
    match output["exitCode"].as_i64() {
        Some(code) => End::exited(Some(code), output),
        None if output["isError"] == true => End::new(Outcome::Error, output),
        None => End::new(Outcome::Success, output),
    }
}

fn failure(payload: &mut Fields) -> End {
    let error = payload.text("error_message");
    match payload.text("failure_type").as_str() {
        "permission_denied" => End::unrun(Outcome::Cancelled, error),
        _ if *payload.get("is_interrupt") == true => End::failed(Outcome::Cancelled, error),
        "timeout" => End::failed(Outcome::Timeout, error),
        _ => End::failed(Outcome::Error, error),
    }
}
