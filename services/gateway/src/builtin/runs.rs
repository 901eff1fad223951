//! `get_run`, `plan_undo` and `apply_undo`: the caller's own runs, and their undoing.

use deedlog_client::proto::{GetRunRequest, UndoRequest};
use serde_json::{Value, json};

use super::answer::{Answer, count};
use crate::catalog::RunTool;
use crate::link::ClientLink;
use crate::reply::Failure;
use crate::request::Request;
use crate::{Caller, Gateway};

const DEFAULT_LIMIT: usize = 20;

impl RunTool {
    pub(super) fn describe(self) -> (&'static str, Value) {
        let text = |description: &str| json!({ "type": "string", "description": description });
        let mut properties = json!({
            "run_id": text("Default: the run that this call belongs to."),
            "agent_run_id": text("The run that this call belongs to."),
        });
        if self == Self::GetRun {
            properties["limit"] = json!({ "type": "integer", "minimum": 1, "maximum": 1000, "default": DEFAULT_LIMIT });
            properties["cursor"] = text("The next_cursor of the page before.");
        } else {
            properties["call_id"] = text("One call or memory change, in place of a run.");
            properties["since"] = text("Only the steps since: RFC 3339, or an age such as 2h.");
        }
        if self == Self::ApplyUndo {
            properties["plan"] =
                text("The digest from plan_undo. Nothing is done if the plan has changed.");
        }
        let description = match self {
            Self::GetRun => "Shows one of your runs: its counts, undo state and timeline.",
            Self::PlanUndo => {
                "Lists what one of your runs changed, and what an undo would do about each step. Changes nothing."
            }
            Self::ApplyUndo => {
                "Takes back one of your runs: its memory changes and the tool calls that can be undone. See plan_undo first."
            }
        };
        (
            description,
            json!({ "type": "object", "properties": properties, "additionalProperties": false }),
        )
    }
}

impl Gateway {
    pub(super) async fn answer_about_run(
        &self,
        caller: &Caller,
        tool: RunTool,
        request: &Request,
        link: &ClientLink,
    ) -> Result<Answer, Failure> {
        let text = |name: &str| request.arguments[name].as_str().unwrap_or_default().to_owned();
        let mut run_id = text("run_id");
        let call_id = text("call_id");
        if run_id.is_empty() && call_id.is_empty() {
            run_id = request.run().unwrap_or_else(|| self.runs.current(caller)).into();
        }
        let undo = UndoRequest {
            run_id,
            call_id,
            since: text("since"),
            plan: text("plan"),
            ..UndoRequest::default()
        };
        let plan = match tool {
            RunTool::PlanUndo => self.plan_undo(caller, undo).await?,
            RunTool::ApplyUndo => self.undo(caller, undo, link).await?,
            RunTool::GetRun => {
                let limit =
                    Some(count(&request.arguments["limit"]).unwrap_or(DEFAULT_LIMIT) as u32);
                let request = GetRunRequest {
                    id: undo.run_id,
                    limit,
                    cursor: text("cursor"),
                    from_turn: None,
                };
                let run = caller.node.get_run(request).await?;
                let seqs = run.timeline.iter().map(|row| row.seq).collect();
                return Ok(Answer { seqs, value: json!(run) });
            }
        };
        Ok(Answer { seqs: plan.steps.iter().map(|step| step.seq).collect(), value: json!(plan) })
    }
}
