//! Turns a request into facts, has policy decide on them, and makes the event that records both.

use std::time::Duration;

use deedlog_chain::Seq;
use deedlog_client::proto::{NewEvent, Position};
use deedlog_events::approval::{self, Held};
use deedlog_events::call::{
    self, CallType, Code, Decision, DecisionContent, Inputs, IntentDecided, Mode,
};
use deedlog_events::rules::BUILT_IN_SERVER;
use deedlog_events::session::CallRepeated;
use deedlog_events::{Id, encode_content, time};
use deedlog_policy::Version;
use deedlog_policy::approval::speaks_for_a_person;
use deedlog_policy::intent::{self, Call};
use deedlog_policy::rules;
use serde_json::Value;

use super::approval::{ApprovalRequest, Question};
use super::content::Told;
use super::ruling::Ruling;
use crate::catalog::{Target, Tool};
use crate::reply::{self, Failure};
use crate::request::{Lookup, Request};
use crate::{Caller, Gateway, HookedCall, ids, recorder};

/// Beyond a call's own time-out, room for its server to restart and for the outcome to be recorded.
const DEADLINE_MARGIN: Duration = Duration::from_secs(90);

pub(super) struct Decided {
    pub(super) call_id: Id,
    pub(super) run_id: Id,
    pub(super) decision: Decision,
    pub(super) code: Option<Code>,
    pub(super) refusal: Option<Failure>,
    pub(super) mode: Option<Mode>,
    pub(super) event: NewEvent,
    /// The held call, this one or an earlier, whose answer it waits for.
    pub(super) awaited: Option<Id>,
    /// Where its own user may give that answer.
    pub(super) question: Option<Question>,
    warning: Option<String>,
    /// Of a hook's call that repeats a held one: the id under which its outcome will be sought.
    repeated_as: Option<Id>,
}

impl Decided {
    /// The decision comes first.
    pub(super) fn events(&self) -> Vec<NewEvent> {
        let link = self.repeated_as.as_ref().map(|id| NewEvent {
            stream: call::stream(id.as_str()),
            ..recorder::event(&CallRepeated { held: self.call_id.clone() })
        });
        [self.event.clone()].into_iter().chain(link).collect()
    }

    pub(super) fn refused(&self) -> Value {
        let mut result = self.refusal.as_ref().map(Failure::result).unwrap_or_default();
        if let Some(id) = &self.awaited {
            result["structuredContent"]["approval_id"] = id.as_str().into();
            reply::annotate(&mut result, "approval_id", id);
        }
        if let Some(question) = &self.question {
            reply::annotate(&mut result, Question::KEY, question);
        }
        result
    }

    /// Adds the decision's place in the chain to a result.
    pub(super) fn stamp(&self, mut result: Value, position: &Position) -> Value {
        reply::annotate(&mut result, "call_id", &self.call_id);
        reply::annotate(&mut result, "seq", position.seq);
        reply::annotate(&mut result, "hash", hex::encode(&position.hash));
        if let Some(warning) =
            self.warning.as_ref().filter(|_| result["_meta"]["deedlog"].get("warning").is_none())
        {
            reply::annotate(&mut result, "warning", warning);
        }
        result
    }
}

impl Gateway {
    pub(super) fn decide(
        &self,
        caller: &Caller,
        request: &Request,
        tool: Option<&Tool>,
        approval: Option<&ApprovalRequest>,
        ruling: &Ruling,
        rules: Seq,
    ) -> Decided {
        let found = approval.and_then(|approval| approval.found.as_ref());
        let hooked = request.hooked.as_deref();
        let inputs = Inputs {
            // An idempotency key may have been found at fault since.
            args_valid: request.problem.is_none(),
            approval: found.map(|found| found.state),
            held_at_limit: approval.is_some_and(|approval| approval.at_limit),
            ..ruling.inputs.clone()
        };
        let (server, name) = tool.map(|tool| (tool.server.as_str(), tool.name.as_str())).unzip();
        let call = Call { inputs: &inputs, ..ruling.call(request, tool) };
        let verdict = intent::decide(Version::CURRENT, &self.rules, call);
        let decision = verdict.decision(&inputs);
        let upstream = tool.and_then(|tool| {
            if let Target::Upstream(upstream) = &tool.target { Some(upstream) } else { None }
        });
        // An answer is used, and the held call's row goes on, by a second decision on its stream.
        let answered =
            found.filter(|_| matches!(verdict.refusal, None | Some(Code::ApprovalDenied)));
        // A refusal does not use up an idempotency key.
        let keyed = request.keyed.as_ref().filter(|_| decision != Decision::Denied);
        let call_id = (answered.map(|found| found.id.clone()))
            .or_else(|| Some(keyed?.call_id.clone()))
            .or_else(|| Some(hooked?.id.clone()))
            .unwrap_or_else(ids::new_id);
        let repeated_as = hooked.map(|call| call.id.clone()).filter(|id| *id != call_id);
        let held_id = found.map_or(&call_id, |found| &found.id);
        let awaited = (verdict.refusal == Some(Code::ApprovalRequired)).then(|| held_id.clone());
        let to_hold = approval.filter(|_| decision == Decision::Held);
        let salt = to_hold.map(|_| hex::encode(rand::random::<[u8; 16]>()));

        let by_rules = rules::explain(&ruling.findings);
        let explain = |code: Code| match (code, approval.zip(tool)) {
            (Code::ApprovalDenied | Code::ApprovalRequired, Some((approval, tool))) => {
                approval.explain(&tool.full_name, held_id, by_rules.as_deref())
            }
            _ => self.explain(code, caller, request, tool, &verdict, ruling),
        };
        // A tool that the caller's lists leave out looks like one that is not there.
        let is_listed = matches!(request.lookup, Lookup::BuiltIn(_) | Lookup::Hook);
        let told = verdict.refusal.map(|code| match code {
            Code::NotPermitted if !is_listed => Code::UnknownTool,
            code => code,
        });
        let refusal = told.map(|code| Failure::new(code.as_str(), explain(code)));
        let warning = verdict.warning.map(explain);

        // Whoever answers a held call is told why it is held, and not how to repeat it.
        let message = match &refusal {
            Some(refusal) if to_hold.is_none() => Some(refusal.message.clone()),
            _ => by_rules
                .iter()
                .chain(&warning)
                .cloned()
                .reduce(|one, other| format!("{one} {other}")),
        };
        let is_unknown = tool.is_none() || verdict.refusal == Some(Code::NotPermitted);
        let (texts, has_secret) = self.content(request, tool, ruling, Told { message, is_unknown });
        let content = DecisionContent {
            salt: salt.clone(),
            fingerprint: to_hold.map(|approval| approval.keyed_fingerprint.clone()),
            call_digest: keyed
                .map(|keyed| &keyed.call_digest)
                .or(hooked.map(|call| &call.digest))
                .cloned(),
            ..texts
        };

        let now_us = time::now_us();
        let grant = &caller.principal.grant;
        let run_id = ruling.run_id.clone();
        let may_ask_user = ruling.terms.is_some_and(|terms| terms.ask_user)
            && speaks_for_a_person(&caller.principal)
            && hooked.is_none_or(HookedCall::client_asks);
        let wait_ms = ruling.terms.map_or(0, |terms| terms.wait_ms);
        let facts = IntentDecided {
            decision,
            code: verdict.refusal,
            warning: verdict.warning,
            call_type: if upstream.is_none() && server == Some(BUILT_IN_SERVER) {
                CallType::InternalToolCall
            } else {
                CallType::ToolCall
            },
            server: server.map(str::to_owned),
            server_id: upstream.map(|upstream| upstream.id().clone()),
            tool: name.map(str::to_owned),
            class: verdict.class.map(|(class, _)| class),
            class_source: verdict.class.map(|(_, source)| source),
            operation: request.intent.operation,
            sensitivity: request.intent.sensitivity,
            mode: verdict.mode,
            occurred_at: Some(now_us),
            // A coding agent's call has no time-out that is known here. It ends with its turn.
            deadline: tool
                .filter(|_| refusal.is_none() && hooked.is_none())
                .map(|tool| now_us + (tool.timeout().in_all + DEADLINE_MARGIN).as_micros() as i64),
            principal: Some(caller.principal.name.clone()),
            agent: Some(caller.principal.agent().to_owned()),
            run_id: Some(run_id.clone()),
            team: ruling.team.clone(),
            project_id: ruling.project.clone(),
            organization_id: request
                .organization
                .valid()
                .or_else(|| grant.organizations.first().cloned()),
            user: grant.user.clone(),
            traceparent: caller.trace.as_ref().map(|trace| trace.parent.clone()),
            gateway: hooked.is_none().then(|| self.recorder.gateway_id.clone()),
            origin: hooked.map(|call| call.origin.clone()).or_else(|| caller.origin.clone()),
            has_secret,
            rules: Some(rules),
            policy: ruling.controls.published.as_ref().map(|published| published.version),
            inputs: Some(inputs),
            undoes: request.undoes.clone(),
            held: to_hold.zip(salt).map(|(approval, salt)| Held {
                digest: approval::digest(&salt, &approval.keyed_fingerprint),
                wait_ms,
                ask_user: may_ask_user,
            }),
            answer: answered.map(|found| found.answer.clone()),
        };
        let event = NewEvent {
            stream: call::stream(call_id.as_str()),
            // The held decision has the texts already.
            content: if answered.is_some() { Default::default() } else { encode_content(&content) },
            ..recorder::event(&facts)
        };
        Decided {
            run_id,
            call_id,
            decision,
            code: verdict.refusal,
            refusal,
            mode: verdict.mode,
            event,
            question: (awaited.is_some() && may_ask_user).then_some(Question { wait_ms, by_rules }),
            awaited,
            warning,
            repeated_as,
        }
    }
}
