//! deedlog's entries in a client's file of hooks. The user's own stay where they are.

use std::path::{Path, PathBuf};

use deedlog_events::origin::Client;
use jsonc_parser::cst::{CstNode, CstObject};
use serde_json::{Value, json};

use super::Remote;
use crate::ConfigError;
use crate::init::Launcher;
use crate::init::document::{self, raw, set};
use crate::source::Source;

/// The small binary that does what `deedlog hook` does, and starts sooner.
pub const HOOK_PROGRAM: &str = "deedlog-hook";
/// Twice as long as the hook waits for a node, so that its own answer always comes first.
const TIMEOUT_SECONDS: u64 = 30;

/// The first is the one before a tool.
pub(super) fn events(client: Client) -> impl Iterator<Item = &'static str> {
    let names = match client {
        Client::Claude => {
            "PreToolUse PostToolUse PostToolUseFailure PostToolBatch SessionStart UserPromptSubmit Stop SubagentStop SessionEnd"
        }
        Client::Codex => {
            "PreToolUse PostToolUse SessionStart UserPromptSubmit Stop SubagentStop SessionEnd"
        }
        Client::Gemini => "BeforeTool AfterTool SessionStart BeforeAgent AfterAgent SessionEnd",
        Client::Cursor => {
            "preToolUse postToolUse postToolUseFailure sessionStart beforeSubmitPrompt stop sessionEnd"
        }
        Client::Copilot => {
            "preToolUse postToolUse postToolUseFailure sessionStart userPromptSubmitted agentStop sessionEnd"
        }
    };
    names.split(' ')
}

/// The words of a hook's command, around the name of its event.
pub(super) struct HookCommand {
    before: Vec<String>,
    after: Vec<String>,
}

pub(super) fn command(
    client: Client,
    launcher: &Launcher,
    remote: Option<(&Remote, &Path)>,
) -> HookCommand {
    let text = |path: &Path| path.display().to_string();
    let (main_program, mut after) = launcher.private_command();
    let small = launcher.binary.with_file_name(HOOK_PROGRAM);
    let mut before =
        if small.is_file() { vec![text(&small)] } else { vec![main_program, "hook".into()] };
    before.push(client.to_string());
    if let Some((remote, key_file)) = remote {
        after.extend(["--url".into(), remote.url.clone(), "--key-file".into(), text(key_file)]);
        after.extend(remote.authority.iter().flat_map(|file| ["--ca".into(), text(file)]));
    }
    HookCommand { before, after }
}

impl HookCommand {
    /// One item of an event's list.
    fn entry(&self, client: Client, event: &str) -> Value {
        let words = self
            .before
            .iter()
            .map(String::as_str)
            .chain([event])
            .chain(self.after.iter().map(String::as_str));
        let line = shlex::try_join(words).unwrap_or_default();
        let guards = events(client).next() == Some(event);
        // Some clients take any failure for a refusal, of a prompt too: as when deedlog has been removed.
        let line = if guards { line } else { line + " || true" };
        let mut handler = match client {
            Client::Claude | Client::Codex if event == "SessionEnd" => {
                json!({ "type": "command", "command": line })
            }
            Client::Claude | Client::Codex => {
                json!({ "type": "command", "command": line, "timeout": TIMEOUT_SECONDS })
            }
            Client::Gemini => {
                json!({ "type": "command", "command": line, "timeout": TIMEOUT_SECONDS * 1000 })
            }
            Client::Cursor => json!({ "command": line, "timeout": TIMEOUT_SECONDS }),
            Client::Copilot => {
                json!({ "type": "command", "bash": line, "timeoutSec": TIMEOUT_SECONDS })
            }
        };
        match client {
            Client::Claude | Client::Codex if guards => handler["onFailure"] = "block".into(),
            Client::Cursor if guards => handler["failClosed"] = true.into(),
            _ => {}
        }
        if is_flat(client) { handler } else { json!({ "hooks": [handler] }) }
    }
}

/// Whether an event lists its handlers, and not groups of them.
fn is_flat(client: Client) -> bool {
    matches!(client, Client::Cursor | Client::Copilot)
}

/// The words of a handler's command, where it is deedlog's.
pub(super) fn words_of(handler: &Value) -> Option<Vec<String>> {
    let words = shlex::split(handler["command"].as_str().or(handler["bash"].as_str())?)?;
    let program = PathBuf::from(words.first()?);
    let is_ours =
        program.ends_with(HOOK_PROGRAM) || program.ends_with("deedlog") && words.get(1)? == "hook";
    is_ours.then_some(words)
}

/// The handlers of one item of an event's list.
pub(super) fn handlers(item: &Value) -> &[Value] {
    item["hooks"].as_array().map_or(std::slice::from_ref(item), Vec::as_slice)
}

/// New entries go last, since Codex knows a trusted hook by its place.
pub(super) fn add(
    file: &Source,
    client: Client,
    command: &HookCommand,
) -> Result<String, ConfigError> {
    let root = document::parse(&file.text).ok_or_else(|| file.error(&[], "it cannot be edited"))?;
    let top = root.object_value_or_set();
    if is_flat(client) && top.get("version").is_none() {
        set(&top, "version", &1.into());
    }
    let hooks = top
        .object_value_or_create("hooks")
        .ok_or_else(|| file.error(&["hooks"], "\"hooks\" must be an object"))?;
    for event in events(client) {
        let wanted = command.entry(client, event);
        let items = file.root["hooks"][event].as_array().into_iter().flatten();
        let ours: Vec<&Value> =
            items.filter(|item| handlers(item).iter().any(|it| words_of(it).is_some())).collect();
        if ours == [&wanted] {
            continue;
        }
        remove_from_event(&hooks, event);
        let list = hooks
            .array_value_or_create(event)
            .ok_or_else(|| file.error(&["hooks", event], format!("{event:?} must be a list")))?;
        list.ensure_multiline();
        list.append(raw(&wanted.to_string()));
    }
    Ok(root.to_string())
}

pub(super) fn remove(file: &Source) -> Result<String, ConfigError> {
    let root = document::parse(&file.text).ok_or_else(|| file.error(&[], "it cannot be edited"))?;
    let Some(section) = root.object_value().and_then(|top| top.get("hooks")) else {
        return Ok(file.text.clone());
    };
    let Some(hooks) = section.object_value() else { return Ok(file.text.clone()) };
    let mut removed_any = false;
    for member in hooks.properties() {
        let removed = remove_from_event(&hooks, &member.decoded_name().unwrap_or_default());
        if removed && member.array_value().is_some_and(|list| list.elements().is_empty()) {
            member.remove();
        }
        removed_any |= removed;
    }
    if removed_any && hooks.properties().is_empty() {
        section.remove();
    }
    Ok(root.to_string())
}

/// Says whether there was any of deedlog's.
fn remove_from_event(hooks: &CstObject, event: &str) -> bool {
    let is_ours =
        |node: &CstNode| node.to_serde_value().is_some_and(|handler| words_of(&handler).is_some());
    let mut removed = false;
    for item in hooks.array_value(event).map(|list| list.elements()).unwrap_or_default() {
        let group = item.as_object().and_then(|group| group.array_value("hooks"));
        let handlers = group.map_or_else(|| vec![item.clone()], |group| group.elements());
        let (ours, others): (Vec<_>, Vec<_>) = handlers.into_iter().partition(is_ours);
        removed |= !ours.is_empty();
        if others.is_empty() && !ours.is_empty() {
            item.remove();
        } else {
            ours.into_iter().for_each(CstNode::remove);
        }
    }
    removed
}
