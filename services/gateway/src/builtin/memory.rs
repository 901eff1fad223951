//! The nine memory tools. The node decides and records each, so the gateway only carries them there.

use deedlog_client::proto::{Identity, ListMemoriesRequest};
use deedlog_events::memory::Command;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Caller;
use crate::message::JsonObject;
use crate::reply::Failure;

pub(super) async fn send(
    caller: &Caller,
    command: Command,
    mut arguments: Value,
) -> Result<Value, Failure> {
    if command == Command::UndoMemory && arguments.get("memory_id").is_none() {
        // With a misspelt memory_id it would undo something else.
        let (_, schema) = super::memory_schemas::describe(command);
        let is_unknown =
            |name: &&String| schema["properties"].get(name).is_none() && *name != "idempotency_key";
        if let Some(name) = arguments.as_object().and_then(|given| given.keys().find(is_unknown)) {
            return Err(Failure::new(
                "invalid_arguments",
                format!("{name} is no argument of {command}; name the memory as memory_id"),
            ));
        }
    }
    let identity: Identity = read(&arguments)?;
    arguments["identity"] = json!(identity);
    let node = &caller.node;
    let answer = match command {
        Command::CommitMemory => {
            node.commit_memory(read(&arguments)?).await.map(|answer| json!(answer))
        }
        Command::ConfirmMemory => {
            node.confirm_memory(read(&arguments)?).await.map(|answer| json!(answer))
        }
        Command::CorrectMemory => {
            node.correct_memory(read(&arguments)?).await.map(|answer| json!(answer))
        }
        Command::UndoMemory => {
            node.undo_memory(read(&arguments)?).await.map(|answer| json!(answer))
        }
        Command::ForgetMemory => {
            node.forget_memory(read(&arguments)?).await.map(|answer| json!(answer))
        }
        Command::IngestAgentOutput => {
            node.ingest(read(&arguments)?).await.map(|answer| json!(answer))
        }
        Command::ContextPack => {
            node.context_pack(read(&arguments)?).await.map(|answer| json!(answer))
        }
        Command::MemoryAudit => {
            node.audit_memory(read(&arguments)?).await.map(|answer| json!(answer))
        }
        Command::RecentMemoryCommits => {
            let request: ListMemoriesRequest = read(&arguments)?;
            node.list_memories(request).await.map(|page| json!({ "recent_commits": page.memories, "seq": page.seq, "hash": page.hash }))
        }
    };
    answer.map_err(|error| {
        // A refused read begins with the policy's reason, which is a better code than the status.
        let reason = error
            .message
            .split(':')
            .next()
            .and_then(|word| word.parse::<deedlog_events::memory::Reason>().ok());
        let failure = Failure::from(error);
        Failure { code: reason.map_or(failure.code, |reason| reason.as_str()), ..failure }
    })
}

fn read<T: DeserializeOwned>(arguments: &Value) -> Result<T, Failure> {
    serde_path_to_error::deserialize(arguments).map_err(|error| {
        let expected = error.inner().to_string();
        let expected = expected
            .rsplit_once(", expected ")
            .map_or("of the type, and within the range, that the schema gives", |(_, expected)| {
                expected
            });
        Failure::new("invalid_arguments", format!("{} must be {expected}", error.path()))
    })
}

/// Lifts what stands under `scope` and `options`, and reads the other forms that models write.
pub(super) fn normalise(
    arguments: &Value,
    run: String,
    project: Option<deedlog_events::Id>,
) -> Value {
    let groups = [&arguments["scope"], &arguments["options"], arguments];
    let members = groups
        .into_iter()
        .filter_map(Value::as_object)
        .flatten()
        .filter(|(_, value)| !value.is_null());
    let mut flat: JsonObject = members.map(|(name, value)| (name.clone(), value.clone())).collect();
    let as_text = |value: Value| if value.is_string() { value } else { value.to_string().into() };
    for (name, value) in &mut flat {
        match name.as_str() {
            "project_scope"
            | "projects"
            | "domains"
            | "sensitivity_allowed"
            | "source_refs"
            | "contradiction_refs" => {
                let items = value.as_array().cloned().unwrap_or_else(|| vec![value.clone()]);
                *value = items.into_iter().filter(|item| item != "").map(as_text).collect();
            }
            "as_of" => *value = as_text(value.take()),
            _ => {}
        }
    }
    if let Some(id) = flat.remove("proposal_id") {
        flat.entry("confirmation_id").or_insert(id);
    }
    flat.entry("agent_run_id").or_insert(run.into());
    flat.entry("project_scope").or_insert(json!(project.as_slice()));
    flat.into()
}

/// A command that names no project is about the one that its caller works in.
pub(super) fn keep_to_project(arguments: &mut Value, caller: &Caller) {
    let names_some = |key: &str| arguments[key].as_array().is_some_and(|names| !names.is_empty());
    let says_otherwise =
        arguments["all_projects"] == true || names_some("project_scope") || names_some("projects");
    if let Some(project) = &caller.project
        && !says_otherwise
        && caller.principal.grant.projects.is_empty()
    {
        arguments["project_scope"] = json!([project]);
    }
}
