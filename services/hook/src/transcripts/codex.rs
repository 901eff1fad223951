//! Codex's transcripts: what the model said and was told, and events that have the exit statuses.

use deedlog_events::call::Outcome;
use serde_json::{Value, json};

use super::Conversation;
use crate::call::{Call, End};
use crate::json::{Fields, text_of, unwrapped};

/// Each is `Bash` to a hook.
const SHELLS: [&str; 5] =
    ["exec_command", "shell", "shell_command", "local_shell", "container.exec"];
const OTHER_TYPES: [&str; 4] =
    ["world_state", "compacted", "token_usage_record", "inter_agent_communication"];
const REFUSALS: [&str; 3] =
    ["blocked by PreToolUse hook", "rejected by user", "rejected by the user"];

pub(super) fn add(conversation: &mut Conversation, mut record: Fields) -> bool {
    conversation.set_time(record.get("timestamp"));
    let mut payload = record.object("payload");
    match record.text("type").as_str() {
        // A fork repeats the first record of the conversation that it came from.
        "session_meta" if !conversation.session.is_empty() => {}
        "session_meta" => begin_session(conversation, payload),
        "turn_context" => {
            conversation.set_folder(payload.text("cwd"));
            conversation.turn = payload.text("turn_id");
        }
        "response_item" => add_response(conversation, payload),
        "event_msg" => add_event(conversation, payload),
        other => return OTHER_TYPES.contains(&other),
    }
    true
}

fn begin_session(conversation: &mut Conversation, mut meta: Fields) {
    let thread = meta.text("id");
    let mut spawn = meta.object("source").object("subagent").object("thread_spawn");
    let sessions = [meta.text("session_id"), spawn.text("parent_thread_id"), thread.clone()];
    conversation.session = sessions.into_iter().find(|id| !id.is_empty()).unwrap_or_default();
    conversation.set_folder(meta.text("cwd"));
    if thread != conversation.session {
        conversation.subagent_id = thread;
        conversation.subagent_name = spawn.text("agent_role");
    }
}

fn add_response(conversation: &mut Conversation, mut item: Fields) {
    let id = item.text("call_id");
    let call = match item.text("type").as_str() {
        "function_call" => {
            let name =
                [item.text("namespace").trim_end_matches('_'), &item.text("name")].join("__");
            call_of(name.trim_start_matches('_'), unwrapped(item.take("arguments")))
        }
        "custom_tool_call" => call_of(&item.text("name"), json!({ "command": item.take("input") })),
        "local_shell_call" => call_of("local_shell", item.take("action")),
        "function_call_output" | "custom_tool_call_output" => {
            if let Some(end) = end_of_output(item.take("output")) {
                conversation.end(&id, end);
            }
            return;
        }
        _ => return,
    };
    conversation.is_new(&id);
    conversation.begin(id.clone(), Call { id, ..call });
}

fn add_event(conversation: &mut Conversation, mut event: Fields) {
    let turn = Some(event.text("turn_id")).filter(|turn| !turn.is_empty());
    conversation.turn = turn.unwrap_or_else(|| conversation.turn.clone());
    let mut item = event.object("item");
    let said = match (event.text("type").as_str(), item.text("type").as_str()) {
        ("user_message", _) => event.text("message"),
        ("item_completed", "UserMessage") => text_of(item.get("content")),
        ("item_completed", kind) => return add_item(conversation, kind, item),
        ("mcp_tool_call_end", _) => {
            let result = event.take("result");
            let has_failed = result["Ok"].is_null() || result["Ok"]["isError"] == true;
            let status = if has_failed { Outcome::Error } else { Outcome::Success };
            return conversation.end(&event.text("call_id"), End::new(status, result));
        }
        _ => return,
    };
    // Some versions write both forms.
    let turn = conversation.turn.clone();
    if turn.is_empty() || conversation.is_new(&format!("{turn} {said}")) {
        conversation.prompt(turn, said);
    }
}

/// A call that a script of the model's made has no other record than this.
fn add_item(conversation: &mut Conversation, kind: &str, mut item: Fields) {
    let id = item.text("id");
    let (call, response) = match kind {
        "CommandExecution" => (
            call_of("shell", json!({ "command": item.take("command") })),
            item.take("aggregated_output"),
        ),
        "FileChange" => (
            call_of("apply_patch", json!({ "changes": item.take("changes") })),
            item.take("stdout"),
        ),
        "McpToolCall" => {
            let named =
                Call { server: item.text("server"), tool: item.text("tool"), ..Call::default() };
            (Call { arguments: item.take("arguments"), ..named }, item.take("result"))
        }
        _ => return,
    };
    let error = [
        text_of(item.get("stderr")),
        text_of(&item.get("error")["message"]),
        text_of(&response["content"]),
    ];
    let mut end = match (item.text("status").as_str(), item.get("exit_code").as_i64()) {
        ("declined", _) => End::unrun(Outcome::Cancelled, "It was declined.".into()),
        (_, Some(code)) => End::exited(Some(code), response),
        ("completed", _) if response["isError"] != true => End::new(Outcome::Success, response),
        ("completed" | "failed", _) => {
            End { error: error.concat(), ..End::new(Outcome::Error, response) }
        }
        _ => End::new(Outcome::Unknown, response),
    };
    let duration = item.take("duration");
    end.duration_ms = duration["secs"].as_u64().map(|secs| {
        secs.saturating_mul(1000)
            .saturating_add(duration["nanos"].as_u64().unwrap_or(0) / 1_000_000)
    });
    if conversation.is_new(&id) {
        conversation.begin(id.clone(), Call { id: id.clone(), ..call });
    }
    conversation.end(&id, end);
}

/// As a hook would have been told of it.
fn call_of(name: &str, arguments: Value) -> Call {
    if !SHELLS.contains(&name) {
        return Call { arguments, ..Call::named(name.to_owned()) };
    }
    let mut arguments = Fields::from(arguments);
    let command =
        [arguments.take("cmd"), arguments.take("command")].into_iter().find(|it| !it.is_null());
    let words: Vec<&str> =
        command.iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str).collect();
    let line = match words[..] {
        [] => command.clone().unwrap_or_default(),
        [_, "-c" | "-lc", line] => line.into(),
        _ => shlex::try_join(words).unwrap_or_default().into(),
    };
    Call {
        tool: "Bash".into(),
        arguments: json!({ "command": line }),
        folder: arguments.text("workdir"),
        ..Call::default()
    }
}

/// None while the command still runs.
fn end_of_output(output: Value) -> Option<End> {
    let output = unwrapped(output);
    let text = text_of(&output);
    let head = text.split("\nOutput:").next().unwrap_or_default();
    let code_in = |line: &str| {
        ["Process exited with code ", "Exit code: "]
            .iter()
            .find_map(|it| line.strip_prefix(it)?.parse().ok())
    };
    let code =
        output["metadata"]["exit_code"].as_i64().or_else(|| head.lines().take(4).find_map(code_in));
    let first_line = head.lines().next().unwrap_or_default();
    Some(if code.is_some() {
        End::exited(code, output)
    } else if head.contains("Process running with session ID") {
        return None;
    } else if REFUSALS.iter().any(|refusal| first_line.contains(refusal)) {
        End::unrun(Outcome::Cancelled, text)
    } else if first_line.starts_with("apply_patch verification failed")
        || first_line.starts_with("unsupported call")
    {
        End::unrun(Outcome::Error, text)
    } else if head.contains("aborted") {
        End::failed(Outcome::Cancelled, text)
    } else {
        End::new(if text == "Plan updated" { Outcome::Success } else { Outcome::Unknown }, output)
    })
}
