//! An adapter for each client, from its payload to the neutral event.

pub(crate) mod claude;
mod codex;
mod copilot;
mod cursor;
pub(crate) mod gemini;

use std::path::PathBuf;

use deedlog_events::origin::Client;

use crate::event::{Event, Told};
use crate::json::{self, Fields};

const EVENT_KEY: &str = "hook_event_name";
/// In lower case: the events after which a tool runs.
const GUARDS: [&str; 5] =
    ["pretooluse", "beforetool", "beforeshellexecution", "beforemcpexecution", "beforereadfile"];

/// `named` is the event that the command line gives, if any. An error says what the payload lacks.
pub(crate) fn read(client: Client, named: Option<&str>, text: &str) -> Result<Told, String> {
    let payload = json::parse(text).map_err(|error| format!("it is not JSON: {error}"))?;
    let mut payload = Fields::from(payload);
    let name = Some(payload.text(EVENT_KEY)).filter(|name| !name.is_empty());
    let name = name.as_deref().or(named).unwrap_or_default();
    let told = match client {
        _ if !payload.get("cursor_version").is_null() => cursor::read(name, payload),
        Client::Claude => claude::read(name, payload),
        Client::Codex => codex::read(name, payload),
        Client::Gemini => gemini::read(name, payload),
        Client::Cursor => cursor::read(name, payload),
        Client::Copilot => copilot::read(name, payload),
    };
    match &told.event {
        Event::Other if name.is_empty() || named.is_some_and(is_guard) => {
            Err("it names no event that is known".into())
        }
        Event::Other => Ok(told),
        Event::Before(call) if call.tool.is_empty() => Err("it names no tool".into()),
        _ if told.session.is_empty() => Err("it names no session".into()),
        _ => Ok(told),
    }
}

/// Whether a tool may run after this hook, as far as a payload tells that may be broken or still to come.
pub(crate) fn may_guard(named: Option<&str>, text: &str) -> bool {
    let after_key = || text.split_once(&format!("\"{EVENT_KEY}\""))?.1.split('"').nth(1);
    let is_copilots_other =
        || ["\"toolResult\"", "\"prompt\"", "\"stopReason\""].iter().any(|key| text.contains(key));
    match named.or_else(after_key) {
        Some(name) => is_guard(name),
        None => {
            text.contains("\"toolArgs\"") && !text.contains("\"toolResult\"")
                || !is_copilots_other()
        }
    }
}

fn is_guard(name: &str) -> bool {
    GUARDS.contains(&name.to_lowercase().as_str())
}

/// What Claude Code, Codex and Gemini CLI say in every payload.
fn common(client: Client, payload: &mut Fields) -> Told {
    let transcripts = payload.first_text(&["agent_transcript_path", "transcript_path"]);
    Told {
        client,
        session: payload.text("session_id"),
        folder: payload.text("cwd"),
        transcript: Some(transcripts).filter(|path| !path.is_empty()).map(PathBuf::from),
        event: Event::Other,
    }
}
