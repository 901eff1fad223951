//! How one revision's state leads to the next.

use deedlog_chain::Seq;
use deedlog_events::memory::{
    MemoryScope, MemoryType, Operation, Outcome, SourceType, State, Status,
};
use deedlog_events::{Id, time};

use crate::input::{DEFAULT_CONFIDENCE, new_id};
use crate::view::Revision;

const DIGEST_CHARS: usize = 20;

/// The first revision of a memory whose text is in the same event.
pub(crate) fn first_state(id: Id, scope: MemoryScope, outcome: Outcome) -> State {
    State {
        id,
        revision: 1,
        operation: Operation::Commit,
        status: match outcome {
            Outcome::Committed => Status::Active,
            Outcome::ConfirmationRequired => Status::PendingConfirmation,
            _ => Status::PendingReview,
        },
        scope,
        memory_type: MemoryType::default(),
        confidence: DEFAULT_CONFIDENCE,
        source_type: SourceType::default(),
        text: Seq(0),
        effective: 1,
        undo_to: None,
        artifact: None,
        drawn_from: None,
        corrects: None,
        contradicts: Vec::new(),
        supersedes: Vec::new(),
        superseded_by: None,
    }
}

/// A new text for `memory`, which stands as it is while that waits for an answer.
pub(crate) fn waiting_correction(
    memory: &State,
    contradicted: Vec<State>,
    outcome: Outcome,
) -> State {
    State {
        memory_type: memory.memory_type,
        corrects: Some((memory.id.clone(), memory.revision)),
        contradicts: superseded(&memory.scope, contradicted)
            .into_iter()
            .map(|other| other.id)
            .collect(),
        ..first_state(new_id("fix"), memory.scope.clone(), outcome)
    }
}

/// Stands for these revisions, and for what they say.
pub(crate) fn digest<'a>(states: impl IntoIterator<Item = &'a State>) -> String {
    let told: Vec<_> =
        states.into_iter().map(|it| (&it.id, it.revision, it.status, it.text)).collect();
    blake3::hash(serde_json::json!(told).to_string().as_bytes()).to_hex()[..DIGEST_CHARS].to_owned()
}

/// The revision after `state`, as a change that an undo takes back.
pub(crate) fn changed(state: &State, operation: Operation, status: Status) -> State {
    let revision = state.revision + 1;
    State {
        revision,
        operation,
        status,
        effective: revision,
        undo_to: Some(state.revision),
        ..state.clone()
    }
}

/// The revision after `state`, as the consequence of a change to another memory.
pub(crate) fn followed(state: &State, operation: Operation, status: Status) -> State {
    State { revision: state.revision + 1, operation, status, ..state.clone() }
}

/// Those of the contradicted memories that one on `scope` would displace.
pub(crate) fn superseded(scope: &MemoryScope, mut contradicted: Vec<State>) -> Vec<State> {
    contradicted.retain(|other| scope.may_supersede(&other.scope));
    contradicted
}

const CONFIRMATION_LASTS_US: i64 = 24 * 60 * 60 * 1_000_000;

pub(crate) fn has_expired(memory: &Revision) -> bool {
    memory.state.status == Status::PendingConfirmation
        && time::now_us() - memory.time_us > CONFIRMATION_LASTS_US
}
