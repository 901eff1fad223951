//! Gemini CLI's transcripts: a message is written again whenever one of its calls changes.

use std::fs;
use std::path::Path;

use deedlog_events::call::Outcome;

use super::Conversation;
use crate::call::{Call, End};
use crate::clients::gemini::{end_of, own_words};
use crate::json::{Fields, text_of};

/// The records do not say where they were made. A subagent's file lies in a folder named for its session.
pub(super) fn place(conversation: &mut Conversation, path: &Path) {
    let chats = path.ancestors().find(|folder| folder.ends_with("chats"));
    let root =
        chats.and_then(|chats| fs::read_to_string(chats.with_file_name(".project_root")).ok());
    conversation.set_folder(root.unwrap_or_default().trim().to_owned());
    let folder = path.parent().filter(|folder| chats.is_some() && folder.parent() == chats);
    conversation.parent = folder.and_then(|folder| Some(folder.file_name()?.to_str()?.to_owned()));
}

pub(super) fn add(conversation: &mut Conversation, mut record: Fields) -> bool {
    let session = record.text("sessionId");
    if session.is_empty() && record.get("type").is_string() {
        return add_message(conversation, record);
    }
    let is_known =
        !session.is_empty() || ["$set", "$rewindTo"].iter().any(|key| !record.get(key).is_null());
    match conversation.parent.clone() {
        _ if session.is_empty() => {}
        Some(parent) => {
            conversation.session = parent;
            conversation.subagent_id = session;
        }
        None => conversation.session = session,
    }
    // An older version keeps all of a conversation in one object.
    let messages =
        record.objects("messages").into_iter().chain(record.object("$set").objects("messages"));
    messages.for_each(|message| _ = add_message(conversation, message));
    is_known
}

fn add_message(conversation: &mut Conversation, mut message: Fields) -> bool {
    conversation.set_time(message.get("timestamp"));
    match message.text("type").as_str() {
        "user" if conversation.is_new(&message.text("id")) => {
            conversation.prompt(String::new(), own_words(&text_of(message.get("content"))));
        }
        "gemini" => {
            for call in message.objects("toolCalls") {
                conversation.set_time(message.get("timestamp"));
                add_call(conversation, message.get("id").as_str().unwrap_or_default(), call);
            }
        }
        "user" | "info" | "warning" | "error" => {}
        _ => return false,
    }
    true
}

fn add_call(conversation: &mut Conversation, message: &str, mut told: Fields) {
    let id = format!("{message} {}", told.text("id"));
    if conversation.is_new(&id) {
        let shown = told.text("displayName");
        let mcp = shown.strip_suffix(" MCP Server)").and_then(|rest| rest.split_once(" ("));
        let name = told.text("name");
        let (tool, server) = mcp.unwrap_or((&name, ""));
        let call = Call {
            server: server.into(),
            tool: tool.into(),
            arguments: told.take("args"),
            ..Call::default()
        };
        conversation.begin(id.clone(), call);
    }
    let Some(call) = conversation.open_call(&id) else { return };
    let response = told
        .objects("result")
        .pop()
        .unwrap_or_default()
        .object("functionResponse")
        .take("response");
    let error = text_of(&response["error"]);
    let end = match told.text("status").as_str() {
        "success" => end_of(call, &text_of(&response["output"]), response),
        "error" if error.starts_with("Tool execution blocked") => {
            End::unrun(Outcome::Cancelled, error)
        }
        "error" => End::failed(Outcome::Error, error),
        "cancelled" if error.contains("User denied") => End::unrun(Outcome::Cancelled, error),
        "cancelled" => End::failed(Outcome::Cancelled, error),
        _ => return,
    };
    conversation.set_time(told.get("timestamp"));
    conversation.end(&id, end);
}
