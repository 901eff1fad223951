//! One call of any client, and how it ended.

use deedlog_client::proto::{AgentCall, AgentOutcome, AgentSubagent};
use deedlog_events::call::Outcome;
use deedlog_policy::cut;
use serde_json::Value;

/// The node masks this much of an error, and keeps less.
const ERROR_BYTES: usize = 16 * 1024;
/// No id, name or folder is longer.
pub(crate) const NAME_BYTES: usize = 4096;
const DETAILS_BYTES: usize = 64 * 1024;

#[derive(Default)]
pub(crate) struct Call {
    /// Empty where the client's hooks have none.
    pub(crate) id: String,
    /// Empty for a tool of the client's own.
    pub(crate) server: String,
    pub(crate) tool: String,
    pub(crate) arguments: Value,
    pub(crate) folder: String,
    pub(crate) subagent: Option<AgentSubagent>,
    pub(crate) details: Value,
    pub(crate) end: Option<End>,
    pub(crate) occurred_us: i64,
    pub(crate) occurrence: u32,
}

pub(crate) struct End {
    pub(crate) status: Outcome,
    pub(crate) response: Value,
    pub(crate) error: String,
    pub(crate) duration_ms: Option<u64>,
    pub(crate) never_ran: bool,
}

impl End {
    pub(crate) fn new(status: Outcome, response: Value) -> Self {
        Self { status, response, error: String::new(), duration_ms: None, never_ran: false }
    }

    pub(crate) fn failed(status: Outcome, error: String) -> Self {
        // Only the start of an error is kept as such.
        Self { error: error.clone(), ..Self::new(status, error.into()) }
    }

    pub(crate) fn unrun(status: Outcome, error: String) -> Self {
        Self { error, never_ran: true, ..Self::new(status, Value::Null) }
    }

    /// Of a command. With no exit status, nothing says that it succeeded.
    pub(crate) fn exited(code: Option<i64>, response: Value) -> Self {
        match code {
            Some(0) => Self::new(Outcome::Success, response),
            Some(code) => {
                Self { error: format!("Exit code {code}"), ..Self::new(Outcome::Error, response) }
            }
            None => Self::new(Outcome::Unknown, response),
        }
    }
}

impl Call {
    /// Claude Code and Codex name an MCP tool `mcp__SERVER__TOOL`.
    pub(crate) fn named(name: String) -> Self {
        match name.strip_prefix("mcp__").and_then(|rest| rest.split_once("__")) {
            Some((server, tool)) if !server.is_empty() && !tool.is_empty() => {
                Self { server: server.to_owned(), tool: tool.to_owned(), ..Self::default() }
            }
            _ => Self { tool: name, ..Self::default() },
        }
    }

    pub(crate) fn ended(self, end: End) -> Self {
        Self { end: Some(end), ..self }
    }

    /// Equal for calls that the node tells apart only by their order.
    pub(crate) fn likeness(&self) -> blake3::Hash {
        if !self.id.is_empty() {
            return blake3::hash(self.id.as_bytes());
        }
        let mut arguments = self.arguments.clone();
        arguments.as_object_mut().map(|members| members.shift_remove("wait_for_previous"));
        arguments.sort_all_objects();
        blake3::hash(format!("{}\0{}\0{arguments}", self.server, self.tool).as_bytes())
    }

    pub(crate) fn into_message(mut self) -> AgentCall {
        let is_cut = cut::to_limit(&mut self.arguments);
        let details_json = Some(json_of(&self.details)).filter(|json| json.len() <= DETAILS_BYTES);
        let outcome = self.end.map(|mut end| {
            cut::to_limit(&mut end.response);
            AgentOutcome {
                status: end.status.to_string(),
                response_json: json_of(&end.response),
                error: start(end.error, ERROR_BYTES),
                duration_ms: end.duration_ms,
                never_ran: end.never_ran,
            }
        });
        AgentCall {
            id: start(self.id, NAME_BYTES),
            server: start(self.server, NAME_BYTES),
            tool: start(self.tool, NAME_BYTES),
            arguments_json: json_of(&self.arguments),
            is_cut,
            folder: start(self.folder, NAME_BYTES),
            subagent: self.subagent,
            details_json: details_json
                .unwrap_or_else(|| format!("\"[cut: over {DETAILS_BYTES} bytes]\"")),
            outcome,
            occurred_at: self.occurred_us,
            occurrence: self.occurrence,
        }
    }
}

/// None where `id` is empty.
pub(crate) fn subagent(id: String, name: String) -> Option<AgentSubagent> {
    (!id.is_empty())
        .then(|| AgentSubagent { id: start(id, NAME_BYTES), name: start(name, NAME_BYTES) })
}

/// A prompt as it is sent.
pub(crate) fn within_limit(text: String) -> String {
    let mut text = Value::from(text);
    cut::to_limit(&mut text);
    text.as_str().unwrap_or_default().to_owned()
}

pub(crate) fn start(mut text: String, bytes: usize) -> String {
    text.truncate(text.floor_char_boundary(bytes));
    text
}

fn json_of(value: &Value) -> String {
    if value.is_null() { String::new() } else { value.to_string() }
}
