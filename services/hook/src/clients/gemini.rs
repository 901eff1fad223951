//! Gemini CLI.

use deedlog_events::call::Outcome;
use deedlog_events::origin::Client;
use serde_json::Value;

use crate::call::{Call, End};
use crate::event::{Event, Told};
use crate::json::{Fields, text_of};

pub(super) fn read(name: &str, mut payload: Fields) -> Told {
    let told = super::common(Client::Gemini, &mut payload);
    // The rest of it is the server's command line, which may hold a credential.
    let mut mcp = payload.object("mcp_context");
    let listed = payload.text("tool_name");
    let call = Call {
        server: mcp.text("server_name"),
        tool: Some(mcp.text("tool_name")).filter(|tool| !tool.is_empty()).unwrap_or(listed),
        arguments: payload.take("tool_input"),
        ..Call::default()
    };
    let event = match name {
        "SessionStart" => Event::Start,
        "BeforeAgent" => {
            Event::Prompt { id: String::new(), text: own_words(&payload.text("prompt")) }
        }
        "BeforeTool" => Event::before(Call { details: payload.rest(), ..call }),
        "AfterTool" => {
            let response = payload.take("tool_response");
            let end = match &response["error"] {
                Value::Null => end_of(&call, &text_of(&response["llmContent"]), response),
                error => {
                    let error =
                        error["message"].as_str().map_or_else(|| text_of(error), str::to_owned);
                    End { error, ..End::new(Outcome::Error, response) }
                }
            };
            Event::After(vec![call.ended(end)])
        }
        "AfterAgent" => Event::TurnEnd(String::new()),
        "SessionEnd" => Event::End,
        _ => Event::Other,
    };
    Told { event, ..told }
}

/// Of a call that Gemini takes for a success. It says how a command ended only in the last lines of `output`.
pub(crate) fn end_of(call: &Call, output: &str, response: Value) -> End {
    if !call.server.is_empty() || call.tool != "run_shell_command" {
        return End::new(Outcome::Success, response);
    }
    let output = output
        .trim_start_matches("<untrusted_context>\n")
        .trim_end_matches("\n</untrusted_context>");
    let labels = ["Exit Code: ", "Signal: ", "Background PIDs: ", "Process Group PGID: "];
    let notes: Vec<&str> = output
        .lines()
        .rev()
        .take_while(|line| labels.iter().any(|it| line.starts_with(it)))
        .collect();
    let noted =
        |label| notes.iter().find_map(|line| line.strip_prefix(label)).filter(|it| *it != "(none)");
    if output.starts_with("Command was cancelled") {
        End::new(Outcome::Cancelled, response)
    } else if output.starts_with("Command was automatically cancelled") {
        End::new(Outcome::Timeout, response)
    } else if call.arguments["is_background"] == true && noted("Exit Code: ").is_none()
        || output.starts_with("Command moved to background")
    {
        End::exited(None, response)
    } else if let Some(signal) = noted("Signal: ").filter(|signal| *signal != "0") {
        End { error: format!("Ended by signal {signal}"), ..End::new(Outcome::Error, response) }
    } else {
        End::exited(noted("Exit Code: ").map_or(Some(0), |code| code.parse().ok()), response)
    }
}

/// A prompt without what Gemini and hooks have put around it.
pub(crate) fn own_words(prompt: &str) -> String {
    let mut words = prompt.to_owned();
    for tag in ["session_context", "hook_context"] {
        while let Some((before, rest)) = words.split_once(&format!("<{tag}>"))
            && let Some((_, after)) = rest.split_once(&format!("</{tag}>"))
        {
            words = [before, after].concat();
        }
    }
    words.trim().to_owned()
}
