//! Memory's answers as messages.

use deedlog_chain::Entry;
use deedlog_events::memory::{self as events, MemoryType, Outcome, Reason, source_id};
use deedlog_events::time;
use deedlog_node::memory as node;
use deedlog_proto::*;

pub(super) fn identity(identity: Option<Identity>) -> node::Identity {
    let Identity { agent_id, agent_type, agent_run_id, task_id, project_scope, permission_profile } =
        identity.unwrap_or_default();
    node::Identity {
        agent_id,
        agent_type,
        agent_run_id,
        task_id,
        project_scope,
        permission_profile,
    }
}

fn words(reasons: &[Reason]) -> Vec<String> {
    reasons.iter().map(Reason::to_string).collect()
}

pub(super) fn item(item: node::Item) -> MemoryItem {
    let (revision, (title, canonical_text)) =
        (item.revision, item.texts.map(|texts| (texts.title, texts.text)).unzip());
    let state = revision.state;
    let kind = match (&state.artifact, &state.corrects, state.memory_type) {
        (Some(_), ..) => "artifact",
        (_, Some(_), _) => "correction",
        (.., MemoryType::OpenLoop) => "open_loop",
        _ => "memory",
    };
    MemoryItem {
        source_id: state.drawn_from.as_ref().or(state.artifact.and(Some(&state.id))).map(source_id),
        id: state.id.into(),
        title,
        canonical_text,
        status: if item.expired { "expired" } else { state.status.as_str() }.into(),
        revision: state.revision,
        memory_type: state.memory_type.to_string(),
        domain: state.shelf.domain.to_string(),
        sensitivity: state.shelf.sensitivity.to_string(),
        confidence: state.confidence,
        project: state.shelf.project.map(String::from),
        user: state.shelf.user.map(String::from),
        author: state.shelf.author,
        created_at: time::format(revision.created.1),
        updated_at: time::format(revision.time_us),
        seq: revision.seq.0,
        kind: kind.into(),
        corrects: state.corrects.map(|(id, _)| id.into()),
        contradicts: state.contradicts.into_iter().map(String::from).collect(),
        supersedes: state.supersedes.into_iter().map(String::from).collect(),
        superseded_by: state.superseded_by.map(String::from),
        score: item.score,
    }
}

pub(super) fn decision(answer: node::Answer, hash: String) -> MemoryDecision {
    let event = answer.event;
    let waiting_for =
        |outcome| event.waiting.clone().filter(|_| event.outcome == outcome).map(String::from);
    MemoryDecision {
        hash,
        status: event.outcome.to_string(),
        reasons: words(&event.reasons),
        memory: answer.memory.map(item),
        confirmation_id: waiting_for(Outcome::ConfirmationRequired),
        proposal_id: waiting_for(Outcome::ReviewRequired),
        seq: answer.seq.0,
        warnings: answer.warnings,
    }
}

pub(super) fn ingested(answer: node::Answer, hash: String) -> IngestResponse {
    let event = answer.event;
    let (open_loops, candidates): (Vec<_>, Vec<_>) =
        answer.drawn.into_iter().map(item).partition(|drawn| drawn.kind == "open_loop");
    IngestResponse {
        hash,
        status: event.outcome.to_string(),
        reasons: words(&event.reasons),
        source_id: event.memory.as_ref().map(source_id),
        artifact_id: event.memory.map(String::from),
        memory_id: event.handed.into_iter().next().map(|(id, _)| id.into()),
        candidates,
        open_loops,
        seq: answer.seq.0,
        warnings: answer.warnings,
    }
}

pub(super) fn revision(step: node::Step) -> Revision {
    let state = step.revision.state;
    Revision {
        memory_id: state.id.into(),
        revision: state.revision,
        operation: state.operation.to_string(),
        status: state.status.to_string(),
        text_before: step.before,
        text_after: step.after,
        reason: step.reason,
        actor: step.revision.actor,
        timestamp: time::format(step.revision.time_us),
        seq: step.revision.seq.0,
        answered_by: step.answered_by.map(|by| by.to_string()),
    }
}

pub(super) fn event(entry: Entry) -> MemoryEvent {
    let reasons = events::MemoryEvent::of(&entry.record)
        .map(|event| words(&event.reasons))
        .unwrap_or_default();
    let record = entry.record;
    MemoryEvent {
        seq: record.seq.0,
        hash: entry.hash.to_string(),
        kind: record.kind,
        actor: record.actor,
        timestamp: time::format(record.time_us),
        reasons,
    }
}

pub(super) fn provenance(provenance: node::Provenance) -> Provenance {
    let (artifact, source_title) = provenance.source.unzip();
    Provenance {
        memory_id: provenance.memory.into(),
        seq: provenance.seq.0,
        source_type: provenance.source_type.to_string(),
        source_id: artifact.as_ref().map(source_id),
        source_title: source_title.flatten(),
        source_refs: provenance.source_refs,
        quote: provenance.quote,
    }
}
