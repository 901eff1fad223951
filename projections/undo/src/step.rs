//! One step of a plan: something that a run changed, and what an undo does about it.

use deedlog_activity::view::Row;
use deedlog_events::time;
use deedlog_events::undo::{StepStatus, Verdict};
use deedlog_proto::UndoStep;

/// What the row itself says of its step.
pub(crate) fn of_row(row: &Row) -> UndoStep {
    UndoStep {
        id: row.id.clone(),
        seq: row.seq.0,
        timestamp: time::format(row.occurred_us),
        r#type: row.row_type.to_string(),
        server_name: row.server.clone(),
        tool_name: row.tool.clone(),
        agent: row.agent.clone(),
        ..UndoStep::default()
    }
}

pub(crate) fn with_verdict(step: UndoStep, verdict: Verdict) -> UndoStep {
    UndoStep {
        undoable: matches!(
            verdict.status,
            StepStatus::Ready | StepStatus::Held | StepStatus::Failed
        ),
        status: verdict.status.to_string(),
        reason: verdict.obstacle.map(|obstacle| obstacle.to_string()),
        message: verdict.message,
        ..step
    }
}
