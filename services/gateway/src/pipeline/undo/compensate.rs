//! The compensating calls of one step. They pass the pipeline like any others.

use std::sync::Arc;

use deedlog_client::Error;
use deedlog_client::proto::UndoStep;
use deedlog_events::approval::State;
use deedlog_events::call::{Class, Code, Mode, Variant};
use deedlog_events::run::RunName;
use deedlog_events::undo::{
    Inverse, InverseContent, Invocation, Obstacle, StepStatus, ToolInverse, Unmasked, Verdict,
};
use deedlog_events::{Id, ruling};
use deedlog_policy::access::{Action, allows};
use deedlog_policy::approval::speaks_for_a_person;
use deedlog_policy::rules;
use serde_json::json;

use super::capture::on_stream;
use crate::catalog::Tool;
use crate::pipeline::Question;
use crate::pipeline::record::record;
use crate::pipeline::state::RecipeTarget;
use crate::request::Request;
use crate::{Gateway, reply, sealing};

/// A compensating call that its own user may approve.
pub(super) struct HeldCall {
    pub(super) id: Id,
    pub(super) tool: Arc<Tool>,
    pub(super) request: Request,
    pub(super) question: Question,
}

impl Gateway {
    /// Makes the next call of an inverse. None where the step goes on. Nobody is asked here, since
    /// locks are held: a call that needs approval is added to `held`.
    pub(super) async fn compensate(
        &self,
        target: &RecipeTarget<'_>,
        run: &str,
        step: &mut UndoStep,
        inverse: &Inverse,
        held: &mut Vec<HeldCall>,
    ) -> Result<Option<Verdict>, Error> {
        let call = &inverse.calls[inverse.made];
        let name = format!("{}:{}", target.server, call.tool);
        let tool = self.find_tool(target.caller, &name).await?;
        let undone = step.id.clone();
        let class = tool.as_ref().map_or(Class::Destructive, |tool| tool.class);
        let request = || request(target, run, &undone, inverse, inverse.made, class);
        let result = self.call_within(&target.caller.clone().asking(None), request()).await;
        let ours = &result["_meta"]["deedlog"];
        if result["isError"] != true {
            let call_id = ours["call_id"].as_str().unwrap_or_default();
            step.undone_by.push(call_id.to_owned());
            if step.undone_by.len() == inverse.calls.len() {
                return Ok(Some(Verdict::undone()));
            }
            self.record_interim(target, call_id, inverse).await.map(|()| None)
        } else if ours["code"] == Code::ApprovalRequired.as_str() {
            let id = result["structuredContent"]["approval_id"].as_str().unwrap_or_default();
            if let (Some(tool), Ok(id), Some(question)) = (tool, id.parse(), Question::of(&result))
            {
                held.push(HeldCall { id, tool, request: request(), question });
            }
            step.approval_id = Some(id.to_owned());
            let how = format!("it needs `deedlog approvals approve {id}`; then undo again");
            Ok(Some(Verdict::new(StepStatus::Held, how)))
        } else {
            let text = self.problem(reply::texts(&result).next().unwrap_or_default());
            Ok(Some(Verdict::new(StepStatus::Failed, format!("{} failed: {text}", call.tool))))
        }
    }

    /// For a plan: the verdict on a step that is `ready`, once policy has had its say. Nothing is recorded.
    pub(super) async fn foresee_rulings(
        &self,
        target: &RecipeTarget<'_>,
        run: &str,
        step: &mut UndoStep,
        inverse: &Inverse,
        ready: Verdict,
    ) -> Result<Verdict, Error> {
        let caller = target.caller;
        self.recorder.stay_attached().await?;
        for (index, call) in inverse.calls.iter().enumerate().skip(inverse.made) {
            let name = format!("{}:{}", target.server, call.tool);
            let Some(tool) = self.find_tool(caller, &name).await? else { continue };
            let mut request = request(target, run, &step.id, inverse, index, tool.class);
            request.fit_to(&tool, &caller.principal.grant);
            let ruling = self.ruling(caller, &request, Some(&tool)).await?;
            let by_rules = rules::explain(&ruling.findings).unwrap_or_default();
            if rules::stops(&ruling.inputs.matched) == Some(ruling::Action::Deny) {
                return Ok(Verdict::blocked(
                    Obstacle::NotPermitted,
                    format!("its undo calls {name}. {by_rules}"),
                ));
            }
            let Some(terms) = ruling.terms else { continue };
            let found = self
                .approval_request(caller, &request, Some(&tool), &ruling)
                .await?
                .and_then(|it| it.found);
            match found.as_ref().map(|found| (found.state, found.approval.answered_by())) {
                Some((State::Approved, _)) => continue,
                Some((State::Denied, by)) => {
                    return Ok(Verdict::new(
                        StepStatus::Failed,
                        format!("{by} has denied its undo"),
                    ));
                }
                Some((State::Pending, _)) | None => {}
            }
            step.approval_id = found.map(|found| found.id.into());
            step.may_approve = terms.ask_user && speaks_for_a_person(&caller.principal);
            let message = format!("{}, once that is approved. {by_rules}", ready.message);
            return Ok(Verdict::new(StepStatus::Held, message.trim_end_matches(['.', ' '])));
        }
        Ok(ready)
    }

    /// Records the state that a call leaves for the next one of its inverse to find.
    async fn record_interim(
        &self,
        target: &RecipeTarget<'_>,
        call_id: &str,
        inverse: &Inverse,
    ) -> Result<(), Error> {
        let checks = inverse.checks.iter().map(|(read, states)| (read, states.before.clone()));
        let Ok(states) = self.states_now(target, checks.collect()).await else { return Ok(()) };
        let facts = ToolInverse { calls: 0, obstacle: None };
        let unmasked = Unmasked { states, ..Unmasked::default() };
        let sealed = Some(sealing::seal(target.caller, call_id, &unmasked).await?);
        let event = on_stream(call_id, &facts, &InverseContent { sealed, ..Default::default() });
        record(target.caller, vec![event]).await.map(drop)
    }

    /// A caller reads its own calls, so an undo would show it the snapshot that `read` took.
    pub(super) async fn may_see_snapshot(
        &self,
        target: &RecipeTarget<'_>,
        read: &str,
        inverse: &Inverse,
    ) -> bool {
        let caller = target.caller;
        if allows(caller.principal.grant.role, Action::ReadContent) {
            return true;
        }
        let unknown =
            Invocation { tool: read.into(), arguments: Default::default(), unordered: false };
        let made = inverse.checks.iter().map(|(check, _)| check).find(|check| check.tool == read);
        let request =
            Request::wrapped(Variant::CallToolRead, target.fields(made.unwrap_or(&unknown)));
        let tool = self.find_tool(caller, &request.name).await.ok().flatten();
        match tool.filter(|tool| tool.is_usable_by(caller)) {
            Some(tool) => self.would_pass_unasked(caller, &request, &tool).await,
            None => false,
        }
    }
}

fn request(
    target: &RecipeTarget<'_>,
    run: &str,
    undone: &str,
    inverse: &Inverse,
    index: usize,
    class: Class,
) -> Request {
    let call = &inverse.calls[index];
    let mut fields = target.fields(call);
    let intent = json!({ "operation_type": class, "reason": format!("Undo the call {undone}") });
    fields.insert("intent".into(), intent);
    let run_id = run.parse::<RunName>().map(|name| name.id).ok();
    fields.insert("agent_run_id".into(), json!(run_id));
    // The next step may go only once this one is known to have ended.
    fields.insert("mode".into(), Mode::TwoWay.as_str().into());
    let mut request = Request::wrapped(class.variant(), fields);
    request.undoes = undone.parse().ok();
    request.team = Some(inverse.team.clone());
    let masked = inverse.masked_calls.get(index).filter(|masked| *masked != call);
    request.masked_arguments = masked.map(|masked| masked.arguments.clone().into());
    request
}
