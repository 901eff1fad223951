//! What a hook says, in the form that its client obeys.

use deedlog_events::origin::Client;
use serde_json::{Value, json};

#[derive(Clone)]
pub(crate) enum Answer {
    /// Never "allow", which would skip the client's own question.
    Nothing,
    Deny(String),
    Ask(String),
    /// For the model, at the start of a run.
    Context(String),
}

impl Answer {
    /// None where the client expects no output.
    pub(crate) fn for_client(self, client: Client) -> Option<Value> {
        let permission = |decision: &str, reason: &str| {
            json!({ "hookSpecificOutput": {
                "hookEventName": "PreToolUse", "permissionDecision": decision, "permissionDecisionReason": reason,
            }})
        };
        Some(match (self, client) {
            (Self::Nothing, Client::Cursor) => json!({}),
            (Self::Nothing, _) => return None,
            (Self::Ask(question), Client::Claude) => permission("ask", &question),
            (Self::Deny(why) | Self::Ask(why), Client::Claude | Client::Codex) => {
                permission("deny", &why)
            }
            (Self::Deny(why) | Self::Ask(why), Client::Gemini) => {
                json!({ "decision": "deny", "reason": why })
            }
            (Self::Deny(why) | Self::Ask(why), Client::Copilot) => {
                json!({ "permissionDecision": "deny", "permissionDecisionReason": why })
            }
            (Self::Deny(why) | Self::Ask(why), Client::Cursor) => {
                json!({ "permission": "deny", "user_message": why, "agent_message": why })
            }
            (Self::Context(text), Client::Cursor) => json!({ "additional_context": text }),
            (Self::Context(text), Client::Copilot) => json!({ "additionalContext": text }),
            (Self::Context(text), Client::Claude | Client::Codex | Client::Gemini) => {
                json!({ "hookSpecificOutput": { "hookEventName": "SessionStart", "additionalContext": text } })
            }
        })
    }
}
