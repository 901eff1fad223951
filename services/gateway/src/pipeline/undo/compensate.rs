//! The compensating calls of one step. They pass the pipeline like any others.

use deedlog_client::proto::UndoStep;
use deedlog_events::call::{Class, Code, Mode};
use deedlog_events::undo::{Inverse, Invocation, StepStatus};
use serde_json::{Value, json};

use super::walk::Ruling;
use crate::pipeline::Request;
use crate::pipeline::state::Site;
use crate::{Gateway, reply};

const MESSAGE_CHARS: usize = 500;

impl Gateway {
    pub(super) async fn compensate(
        &self,
        site: &Site<'_>,
        run: &str,
        step: &mut UndoStep,
        inverse: &Inverse,
    ) -> Ruling {
        for call in &inverse.calls[inverse.made..] {
            let result = self.call_to_undo(site, run, &step.id, call).await;
            let ours = &result["_meta"]["deedlog"];
            let call_id = ours["call_id"].as_str().map(str::to_owned);
            if result["isError"] != true {
                step.undone_by.extend(call_id);
            } else if ours["code"] == Code::ApprovalRequired.as_str() {
                step.approval_id =
                    result["structuredContent"]["approval_id"].as_str().map(Into::into);
                let id = step.approval_id();
                let how = format!("it needs `deedlog approvals approve {id}`; then undo again");
                return Ruling::new(StepStatus::Held, how);
            } else {
                let text = self.masker.text(reply::texts(&result).next().unwrap_or_default());
                let text: String = text.chars().take(MESSAGE_CHARS).collect();
                return Ruling::new(StepStatus::Failed, format!("{} failed: {text}", call.tool));
            }
        }
        Ruling::new(StepStatus::Undone, "it was taken back")
    }

    async fn call_to_undo(
        &self,
        site: &Site<'_>,
        run: &str,
        undone: &str,
        call: &Invocation,
    ) -> Value {
        let tool = self.find_tool(site.caller, &format!("{}:{}", site.server, call.tool)).await;
        let class = tool.ok().flatten().map_or(Class::Destructive, |tool| tool.class);
        let mut fields = site.fields(call);
        let intent =
            json!({ "operation_type": class, "reason": format!("Undo the call {undone}") });
        fields.insert("intent".into(), intent);
        fields.insert("agent_run_id".into(), run.into());
        // The next step may go only once this one is known to have ended.
        fields.insert("mode".into(), Mode::TwoWay.as_str().into());
        let mut request = Request::wrapped(class.variant(), fields);
        request.undoes = undone.parse().ok();
        self.call_within(site.caller, request).await
    }
}
