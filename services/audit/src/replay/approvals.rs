//! Checks that each approved call was answered by someone who might, for that call, in time, once.

use std::collections::HashMap;

use deedlog_access::approvals::view::Approval;
use deedlog_chain::Record;
use deedlog_events::CallEvent;
use deedlog_events::approval::{ApprovalAnswered, State, Via};
use deedlog_events::call::{Decision, IntentDecided};

/// The node checks the time before an append, and the entry's own time is set a little later.
const GRACE_US: i64 = 60_000_000;

/// The open approvals, by stream.
#[derive(Default)]
pub(super) struct Approvals(HashMap<String, Approval>);

impl Approvals {
    /// What is wrong with this entry, as to approvals.
    pub(super) fn push(&mut self, record: &Record, event: &CallEvent) -> Option<&'static str> {
        let open = self.0.remove(&record.stream);
        let in_time = |it: &&Approval| record.time_us <= it.expires_us.saturating_add(GRACE_US);
        let live = open.as_ref().filter(in_time);
        let fault = match event {
            CallEvent::Decided(decided) => fault_of_decision(live, decided),
            CallEvent::Answered(answer) => fault_of_answer(live, record, answer),
            _ => None,
        };
        let next = match open {
            Some(open) => open.after(record, event),
            None => Approval::opened_by(record, event),
        };
        self.0.extend(next.map(|approval| (record.stream.clone(), approval)));
        fault
    }
}

fn fault_of_decision(open: Option<&Approval>, decided: &IntentDecided) -> Option<&'static str> {
    let claims_approval = decided.answer.is_some()
        || decided.decision == Decision::Allowed
            && decided
                .inputs
                .as_ref()
                .is_some_and(|inputs| inputs.approval == Some(State::Approved));
    (claims_approval && !open.is_some_and(|open| open.admits(decided)))
        .then_some("it had no unused answer for this very call")
}

fn fault_of_answer(
    open: Option<&Approval>,
    record: &Record,
    answer: &ApprovalAnswered,
) -> Option<&'static str> {
    let Some(open) = open.filter(|open| open.takes(answer)) else {
        return Some("it answers no held call");
    };
    let is_own = record.actor == open.principal;
    match answer.via {
        Via::Reviewer if answer.by != record.actor => Some("it names another as the reviewer"),
        Via::Reviewer => (is_own && answer.approved).then_some("the caller approved its own call"),
        Via::Elicitation if !is_own => Some("it comes through another caller's client"),
        Via::Elicitation => {
            (!open.held.ask_user).then_some("the rules did not let the user answer")
        }
    }
}
