//! A call that needs a person: finding the held call that it repeats, and asking the user.

use std::time::Duration;

use deedlog_client::proto::{AnswerApprovalRequest, Approval, MatchApprovalRequest};
use deedlog_client::{Code, Error};
use deedlog_events::approval::{Answer, State};
use deedlog_events::{Id, UnknownWord, spell_out};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::ruling::Ruling;
use crate::catalog::{Target, Tool};
use crate::link::{ClientLink, Relayed};
use crate::request::{Request, fingerprint};
use crate::{Caller, Gateway, Standing};

/// How much of the arguments a question shows.
const QUESTION_CHARS: usize = 4000;
const REASON_CHARS: usize = 1000;

/// What the node knows of a call that needs approval.
pub(super) struct ApprovalRequest {
    pub(super) keyed_fingerprint: String,
    /// Whether the caller may have no more calls held.
    pub(super) at_limit: bool,
    pub(super) found: Option<HeldApproval>,
    /// Why the approval that the caller named is not this call's.
    pub(super) problem: Option<String>,
}

pub(super) struct HeldApproval {
    pub(super) id: Id,
    pub(super) state: State,
    pub(super) answer: Answer,
    pub(super) approval: Approval,
}

/// That a held call's own user may be asked. It travels in the call's result, to a hook or an undo that asks later.
#[derive(Serialize, Deserialize)]
pub(crate) struct Question {
    pub(crate) wait_ms: u64,
    /// What the rules that hold it say.
    pub(crate) by_rules: Option<String>,
}

impl Question {
    pub(super) const KEY: &str = "ask_user";

    pub(crate) fn of(result: &Value) -> Option<Self> {
        Self::deserialize(&result["_meta"]["deedlog"][Self::KEY]).ok()
    }
}

impl ApprovalRequest {
    /// What the caller is told of a call that does not run. `id` is the held call's.
    pub(super) fn explain(&self, tool: &str, id: &Id, by_rules: Option<&str>) -> String {
        let unusable = self.problem.as_ref();
        let unusable = unusable.map(|why| format!("The approval_id given does not apply: {why}. "));
        match &self.found {
            Some(HeldApproval { state: State::Denied, approval, .. }) => {
                let reason = approval.answer_reason.as_ref().map(|reason| format!(": {reason}"));
                let by = approval.answered_by();
                let reason = reason.unwrap_or_default();
                format!("This call of '{tool}' was denied by {by}{reason}")
            }
            _ => format!(
                "{}This call of '{tool}' has not run: it is held until a person approves it, in \
                the dashboard or with `deedlog approvals approve {id}`. Then repeat it, with the \
                same arguments.{}",
                unusable.unwrap_or_default(),
                by_rules.map(|text| format!(" {text}")).unwrap_or_default()
            ),
        }
    }
}

impl Gateway {
    /// None where the call needs no approval.
    pub(super) async fn approval_request(
        &self,
        caller: &Caller,
        request: &Request,
        tool: Option<&Tool>,
        ruling: &Ruling,
    ) -> Result<Option<ApprovalRequest>, Error> {
        let Some(tool) = tool else { return Ok(None) };
        // A call that its user has let run uses that answer, whatever the rules have since become.
        let has_run = request.hooked.as_ref().is_some_and(|call| call.standing == Standing::HasRun);
        if ruling.terms.is_none() && !has_run {
            return Ok(None);
        }
        let fingerprint = match (&tool.target, &request.hooked) {
            (Target::Upstream(upstream), _) => {
                let ids =
                    [request.project.valid(), request.organization.valid(), request.undoes.clone()];
                let key = &request.idempotency_key;
                fingerprint(json!([
                    tool.server,
                    upstream.id(),
                    tool.name,
                    ids,
                    key,
                    request.arguments
                ]))
            }
            (_, Some(call)) => fingerprint(json!([tool.server, tool.name, call.tool.to_approve()])),
            (_, None) => fingerprint(json!([tool.server, tool.name, request.arguments])),
        };
        let seek = async |approval_id| {
            let fingerprint = fingerprint.clone();
            caller.node.match_approval(MatchApprovalRequest { fingerprint, approval_id }).await
        };
        let mut matched = seek(request.approval_id.clone().unwrap_or_default()).await?;
        let problem = matched.problem.take();
        if problem.is_some() {
            // The call may be held already, but no answer is used other than the one named.
            matched = seek(String::new()).await?;
            matched.approval.take_if(|approval| approval.state != State::Pending.as_str());
        }
        let answer = Answer { seq: deedlog_chain::Seq(matched.seq), digest: matched.digest };
        let found = matched.approval.and_then(|approval| {
            let state: Result<State, UnknownWord> = approval.state.parse();
            Some(HeldApproval {
                id: approval.id.parse().ok()?,
                state: state.ok()?,
                answer,
                approval,
            })
        });
        Ok(Some(ApprovalRequest {
            keyed_fingerprint: matched.keyed_fingerprint,
            at_limit: matched.at_limit,
            found,
            problem,
        }))
    }

    /// Asks the caller's user, where that can be done. Says whether the call now has an answer.
    pub(super) async fn ask_user(
        &self,
        caller: &Caller,
        request: &Request,
        tool: &Tool,
        (id, terms): (&Id, &Question),
        link: &ClientLink,
    ) -> Result<bool, Error> {
        // A coding agent asks its user itself, once its hook has answered.
        if request.hooked.is_some() {
            return Ok(false);
        }
        let mut question = self.question(caller, request, tool, id);
        question.extend(terms.by_rules.as_ref().map(|text| format!("\n{text}")));
        let question = spell_out(&question, &['\n']);
        let asked = async {
            match &caller.ask_user {
                Some(ask) => Some((ask(question).await?, String::new())),
                None => elicit(link, question).await,
            }
        };
        let answer = tokio::select! {
            answer = asked => answer,
            _ = self.questions.open(id) => None,
            () = tokio::time::sleep(Duration::from_millis(terms.wait_ms)) => None,
            () = link.cancel.cancelled() => None,
            () = self.closing.cancelled() => None,
        };
        let Some((approve, reason)) = answer else { return Ok(false) };
        let reason = self.masker.text(&reason).chars().take(REASON_CHARS).collect();
        let answer = AnswerApprovalRequest {
            id: id.to_string(),
            approve,
            reason,
            elicited: true,
            withdraw: false,
        };
        match caller.node.answer_approval(answer).await {
            // A reviewer was first. The user's refusal still stops this attempt.
            Err(error) if error.code == Code::FailedPrecondition => Ok(approve),
            Err(error) if error.code == Code::NotFound => Ok(false),
            answered => answered.map(|_| true),
        }
    }

    fn question(&self, caller: &Caller, request: &Request, tool: &Tool, id: &Id) -> String {
        let (arguments, _) = request.recordable_arguments(&self.masker);
        let mut arguments = format!("{arguments:#}");
        if let Some((cut, _)) = arguments.char_indices().nth(QUESTION_CHARS) {
            arguments.truncate(cut);
            arguments += &format!("…\n(cut short; `deedlog activity show {id}` has it all)");
        }
        // In JSON's quotes, so that the agent's words cannot pass for ours.
        let reason = request.intent.reason.as_ref();
        let reason = reason.map(|text| format!("Its reason: {}\n", json!(self.masker.text(text))));
        let agent = caller.principal.agent();
        let name = &tool.full_name;
        let class = tool.class;
        let reason = reason.unwrap_or_default();
        let changed = if tool.has_changed() { " that has changed since it was pinned" } else { "" };
        let targets = [("Project", &request.project), ("Organization", &request.organization)];
        let targets = targets.map(|(label, id)| id.valid().map(|id| format!("{label}: {id}\n")));
        let targets: String = targets.into_iter().flatten().collect();
        format!(
            "Allow {agent} to call {name}, a {class} tool{changed}?\n{targets}{reason}Arguments: {arguments}"
        )
    }
}

/// Whether the user allows the call, and why. None where the form was not filled in: clients with no
/// person at hand decline every question by themselves.
async fn elicit(link: &ClientLink, message: String) -> Option<(bool, String)> {
    let reason = json!({ "type": "string", "title": "Reason (optional)" });
    let allow = json!({ "type": "string", "title": "Allow this call?", "enum": ["yes", "no"] });
    let schema = json!({ "type": "object", "properties": { "allow": allow, "reason": reason } });
    let params = json!({ "mode": "form", "message": message, "requestedSchema": schema });
    let question = json!({ "method": "elicitation/create", "params": params }).to_string();
    let question = serde_json::from_str(&question).expect("it is an elicitation");
    let (answer, answered) = oneshot::channel();
    link.relay.as_ref()?.send(Relayed::Approval(question, answer)).await.ok()?;
    let answer: Value = json!(answered.await.ok()?.ok()?);
    let reason = answer["content"]["reason"].as_str().unwrap_or_default().to_owned();
    if answer["action"] != "accept" {
        return None;
    }
    match &answer["content"]["allow"] {
        Value::Null => Some((true, reason)),
        word if word == "yes" => Some((true, reason)),
        word if word == "no" => Some((false, reason)),
        _ => None,
    }
}
