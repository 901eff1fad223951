//! Memories, for a person to read.

use deedlog_client::proto::{AuditMemoryResponse, MemoryDecision, MemoryItem, Revision};

use crate::exit::Outcome;
use crate::output::{self, cell};

const NO_TEXT: &str = "(erased)";
const LISTED_CHARS: usize = 80;

pub(super) fn list(memories: &[MemoryItem], next_cursor: Option<u64>) -> Outcome {
    let row = |memory: &MemoryItem| {
        let text = cell(memory.canonical_text.as_deref().unwrap_or(NO_TEXT), LISTED_CHARS);
        [
            memory.id.clone(),
            memory.kind.clone(),
            memory.status.clone(),
            memory.revision.to_string(),
            memory.domain.clone(),
            memory.author.clone(),
            memory.project().to_owned(),
            text,
        ]
    };
    output::table(
        &["ID", "KIND", "STATUS", "REV", "DOMAIN", "AUTHOR", "PROJECT", "TEXT"],
        memories.iter().map(row),
    )?;
    for memory in memories.iter().filter(|memory| is_waiting(memory)) {
        if memory.canonical_text().chars().count() > LISTED_CHARS {
            output::line(format!("{} says: {}", memory.id, whole(&memory.canonical_text)))?;
        }
        replaced(memory).try_for_each(output::line)?;
    }
    next_cursor.inspect(|cursor| output::note(format!("For the next page: --cursor {cursor}")));
    Ok(())
}

pub(super) fn decision(decision: &MemoryDecision) -> Outcome {
    let reasons =
        (!decision.reasons.is_empty()).then(|| format!(" ({})", decision.reasons.join(", ")));
    output::line(format!("{}{}", decision.status, reasons.unwrap_or_default()))?;
    if let Some(memory) = &decision.memory {
        output::line(format!(
            "{} is {} at revision {}: {}",
            memory.id,
            memory.status,
            memory.revision,
            cell(memory.canonical_text(), 200)
        ))?;
    }
    for other in &decision.also_changed {
        output::line(format!(
            "{} is now {}: {}",
            other.id,
            other.status,
            whole(&other.canonical_text)
        ))?;
    }
    Ok(())
}

/// What confirming a memory would do, and how.
pub(super) fn waiting(memory: &MemoryItem) -> Outcome {
    replaced(memory).try_for_each(output::line)?;
    let digest = memory.choices.as_ref().filter(|_| memory.revision > 1);
    let digest = digest.map(|it| format!(" --digest {}", it.digest)).unwrap_or_default();
    output::line(format!("To apply the change: deedlog memory confirm {}{digest}", memory.id))
}

fn is_waiting(memory: &MemoryItem) -> bool {
    memory.status.starts_with("pending")
}

fn whole(text: &Option<String>) -> String {
    cell(text.as_deref().unwrap_or(NO_TEXT), usize::MAX)
}

/// A line for each memory whose text would go.
fn replaced(memory: &MemoryItem) -> impl Iterator<Item = String> {
    let others = memory.choices.iter().flat_map(|it| it.corrects.iter().chain(&it.supersedes));
    others.map(|other| {
        let text = whole(&other.canonical_text);
        format!("{} would replace {}: {text}", memory.id, other.id)
    })
}

pub(super) fn audit(audit: &AuditMemoryResponse) -> Outcome {
    let memory = audit.memory.clone().unwrap_or_default();
    let source = audit.provenance_links.first().cloned().unwrap_or_default();
    output::fields([
        ("id", memory.id.clone()),
        ("title", memory.title().into()),
        ("status", format!("{} at revision {}", memory.status, memory.revision)),
        ("labels", format!("{}, {}, {}", memory.memory_type, memory.domain, memory.sensitivity)),
        ("project", memory.project().into()),
        ("user", memory.user().into()),
        ("author", memory.author.clone()),
        ("corrects", memory.corrects().into()),
        ("contradicts", memory.contradicts.join(" ")),
        ("supersedes", memory.supersedes.join(" ")),
        ("superseded by", memory.superseded_by().into()),
        (
            "source",
            [
                &source.source_type,
                source.source_id(),
                source.source_title(),
                &source.source_refs.join(" "),
            ]
            .join(" ")
            .trim()
            .into(),
        ),
        ("quote", source.quote().into()),
    ])?;
    output::line(format!("\n{}\n", memory.canonical_text.as_deref().unwrap_or(NO_TEXT)))?;
    if is_waiting(&memory) {
        waiting(&memory)?;
    }
    let row = |step: &Revision| {
        let text = cell(step.text_after.as_deref().unwrap_or(NO_TEXT), 60);
        let time = output::short_time(&step.timestamp);
        [
            step.revision.to_string(),
            step.seq.to_string(),
            time,
            step.operation.clone(),
            step.status.clone(),
            step.actor.clone(),
            text,
            cell(step.reason(), 40),
        ]
    };
    output::table(
        &["REV", "SEQ", "TIME", "CHANGE", "STATUS", "BY", "TEXT", "REASON"],
        audit.revisions.iter().map(row),
    )
}
