//! How the memory tools describe themselves. Labels are listed in words, not as enums, because the
//! node forgives their spelling.

use deedlog_events::memory::{Command, Domain, MemoryType, OutputType, Sensitivity};
use serde_json::{Value, json};

pub(super) fn describe(command: Command) -> (&'static str, Value) {
    let text = |description: &str| json!({ "type": "string", "description": description });
    let one_of = |words: &[&str]| text(&format!("One of {}.", words.join(", ")));
    let list = |description: &str| json!({ "type": "array", "items": { "type": "string" }, "description": description });
    let integer =
        |description: &str| json!({ "type": "integer", "minimum": 1, "description": description });
    let flag = |description: &str| json!({ "type": "boolean", "description": description });
    let id = text("The memory's id.");
    let reason = text("Why.");
    let title = text("A few words, at most 280 characters.");
    let statement = text("One self-contained statement, at most 20,000 characters.");
    let (description, required, mut properties): (_, &[&str], _) = match command {
        Command::CommitMemory => (
            "Remembers something that the user asked to have remembered. The status says whether it was committed, needs the user's confirmation (ask, then call confirm_memory), waits for a reviewer, or was rejected. Never store secrets.",
            &["canonical_text"],
            json!({
                "title": title, "canonical_text": statement,
                "memory_type": one_of(MemoryType::NAMES), "domain": one_of(Domain::NAMES), "sensitivity": one_of(Sensitivity::NAMES),
                "source_type": text("direct_user_instruction (the default), trusted_agent or local_conversation; or an outside source, such as web_page, email or pdf, which a reviewer must accept."),
                "intent": text("explicit_remember (the default) where the user asked for it. Anything else goes to review."),
                "confidence": { "type": "number", "minimum": 0, "maximum": 1, "default": 0.9 },
                "source_refs": list("Where it comes from."), "contradiction_refs": list("The ids of memories that it contradicts."),
                "conversation_excerpt": text("The user's own words."), "rationale": reason,
                "idempotency_key": text("Repeating it gives the first answer."),
            }),
        ),
        Command::ConfirmMemory => (
            "Passes on the user's answer to a confirmation, within a day. Confirming supersedes what the memory contradicts.",
            &["confirmation_id"],
            json!({
                "confirmation_id": text("From commit_memory or correct_memory."), "action": one_of(&["confirm", "reject", "edit"]),
                "canonical_text": text("The new text, for edit."), "title": title, "reason": reason,
                "keep_both": flag("Leaves what it contradicts active."),
            }),
        ),
        Command::CorrectMemory => (
            "Replaces the text of an active memory, as a new revision.",
            &["memory_id", "canonical_text"],
            json!({ "memory_id": id, "canonical_text": statement, "title": title, "reason": reason, "expected_revision": integer("Fails if the memory has changed since.") }),
        ),
        Command::UndoMemory => (
            "Reverts the last change to a memory, by default your own last change. Again goes further back.",
            &[],
            json!({ "memory_id": id, "reason": reason, "to_revision": integer("Goes to this revision, back or forward.") }),
        ),
        Command::ForgetMemory => (
            "Forgets a memory: no agent sees its text again.",
            &["memory_id"],
            json!({ "memory_id": id, "reason": reason }),
        ),
        Command::RecentMemoryCommits => (
            "Lists the newest memories, with their status.",
            &[],
            json!({ "limit": integer("Default 20, at most 200.") }),
        ),
        Command::MemoryAudit => (
            "Shows a memory's revisions, its events in the ledger, and where it came from.",
            &["memory_id"],
            json!({ "memory_id": id }),
        ),
        Command::ContextPack => (
            "Recalls the active memories that bear on a query, the best first. Call it before a task that the user's history could inform.",
            &["query"],
            json!({
                "query": text("At most 4,000 characters."), "domains": list("Only these domains."), "projects": list("Only these projects."),
                "sensitivity_allowed": list("Only these sensitivities."), "max_items": integer("Default 8, at most 200."),
                "max_tokens": integer("A budget for the titles and texts."), "as_of": text("A seq or a time: memory as it stood then."),
            }),
        ),
        Command::IngestAgentOutput => (
            "Keeps your output as a source. Lines such as 'Decision:' and 'TODO:' become candidates for a reviewer; nothing is active until accepted.",
            &["content"],
            json!({
                "title": title, "content": text("At most 500,000 characters."), "output_type": one_of(OutputType::NAMES),
                "domain": one_of(Domain::NAMES), "sensitivity": one_of(Sensitivity::NAMES),
                "propose_memory": flag("Also proposes the start of the output as a memory."),
            }),
        ),
    };
    for name in ["agent_id", "agent_type", "agent_run_id", "task_id", "permission_profile"] {
        properties[name] = json!({ "type": "string" });
    }
    properties["project_scope"] =
        list("Narrows the call to these projects. A new memory goes in the first.");
    properties["all_projects"] = flag("Not only the project that you work in.");
    (description, json!({ "type": "object", "properties": properties, "required": required }))
}
