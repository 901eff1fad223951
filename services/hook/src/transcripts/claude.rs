//! Claude Code's transcripts: a record for each message, with calls and results as its blocks.

use std::fs;
use std::path::Path;

use deedlog_events::call::Outcome;

use super::Conversation;
use crate::call::{Call, End};
use crate::clients::claude::{status_of, unrun};
use crate::json::{self, Fields, text_of};

/// Records that hold neither a prompt nor a call.
const OTHER_TYPES: &str = "system summary attachment progress queue-operation last-prompt file-history-snapshot \
    file-history-delta custom-title ai-title agent-name agent-color agent-setting tag mode permission-mode pr-link \
    worktree-state api-request api-request-route api-request-shape api-request-blob tools-used call-started \
    cost-state atis-latch";
/// What Claude Code itself says in the user's place.
const NOT_SAID: [&str; 7] = [
    "<command-name>",
    "<local-command-",
    "<bash-",
    "<task-notification>",
    "<system-reminder>",
    "[Request interrupted",
    "Caveat: ",
];

/// Beside a subagent's transcript is a file that has its type.
pub(super) fn subagent_name(path: &Path) -> String {
    let meta = fs::read_to_string(path.with_extension("meta.json"))
        .ok()
        .and_then(|text| json::parse(&text).ok());
    Fields::from(meta.unwrap_or_default()).text("agentType")
}

pub(super) fn add(conversation: &mut Conversation, mut record: Fields) -> bool {
    let kind = record.text("type");
    if kind != "user" && kind != "assistant" {
        return OTHER_TYPES.split(' ').any(|known| known == kind);
    } else if !record.get("forkedFrom").is_null() {
        // The conversation that it was copied from has it.
        return true;
    }
    conversation.session = record.text("sessionId");
    conversation.set_time(record.get("timestamp"));
    conversation.set_folder(record.text("cwd"));
    conversation.subagent_id = match *record.get("isSidechain") == true {
        true => Some(record.text("agentId"))
            .filter(|id| !id.is_empty())
            .unwrap_or_else(|| "subagent".into()),
        false => String::new(),
    };
    let mut message = record.object("message");
    let said = text_of(message.get("content"));
    let mut has_results = false;
    for mut block in message.objects("content") {
        match block.text("type").as_str() {
            "tool_use" => {
                let id = block.text("id");
                let call = Call {
                    id: id.clone(),
                    arguments: block.take("input"),
                    ..Call::named(block.text("name"))
                };
                if conversation.is_new(&format!("{id} {}", record.get("uuid"))) {
                    conversation.begin(id, call);
                }
            }
            "tool_result" => {
                has_results = true;
                conversation.end(&block.text("tool_use_id"), end_of(&record, block));
            }
            _ => {}
        }
    }
    let is_own = ["isMeta", "isCompactSummary"].iter().any(|flag| *record.get(flag) == true)
        || NOT_SAID.iter().any(|start| said.starts_with(start));
    let uuid = record.text("uuid");
    if kind == "user" && !has_results && !is_own && (uuid.is_empty() || conversation.is_new(&uuid))
    {
        conversation.prompt(record.text("promptId"), said);
    }
    true
}

fn end_of(record: &Fields, mut result: Fields) -> End {
    let content = result.take("content");
    if *result.get("is_error") != true {
        return End::new(status_of(record.get("toolUseResult")), content);
    }
    let error = text_of(&content);
    if record.get("toolDenialKind").is_string() {
        End::unrun(Outcome::Cancelled, error)
    } else if error.starts_with("[Request interrupted") {
        End::failed(Outcome::Cancelled, error)
    } else {
        unrun(&error).unwrap_or_else(|| End::failed(Outcome::Error, error))
    }
}
