//! What the metrics and the log hear of a call: fixed words, ids and known names, and never a text.

use std::time::Duration;

use ::metrics::{counter, describe_counter, describe_histogram, histogram};
use deedlog_events::call::Outcome;

use super::decision::Decided;
use crate::Caller;
use crate::catalog::Tool;

const DECISIONS: &str = "deedlog_decisions_total";
const TURNED_AWAY: &str = "deedlog_unrecorded_refusals_total";
const OUTCOMES: &str = "deedlog_upstream_calls_total";
const CALL_TIME: &str = "deedlog_upstream_call_seconds";
const RECORD_TIME: &str = "deedlog_record_seconds";

pub fn describe_metrics() {
    describe_counter!(DECISIONS, "Decisions of this process's gateway, with a refusal's code.");
    describe_counter!(TURNED_AWAY, "Calls that were refused with no decision on record.");
    describe_counter!(OUTCOMES, "Allowed calls of each server's tools, by how they ended.");
    describe_histogram!(CALL_TIME, "How long each server takes over a call.");
    describe_histogram!(RECORD_TIME, "How long the gateway waits for the ledger, twice a call.");
}

pub(super) fn decided(caller: &Caller, tool: Option<&Tool>, decided: &Decided) {
    let decision = decided.decision.as_str();
    let code = decided.code.map(|code| code.as_str());
    counter!(DECISIONS, "decision" => decision, "code" => code.unwrap_or("none")).increment(1);
    tracing::debug!(
        call_id = decided.call_id.as_str(),
        principal = caller.principal.name,
        tool = tool.map(|tool| tool.full_name.as_str()),
        decision,
        code,
        traceparent = caller.trace.as_ref().map(|trace| trace.parent.as_str()),
        "a call was decided"
    );
}

pub(super) fn turned_away(code: &'static str) {
    counter!(TURNED_AWAY, "code" => code).increment(1);
}

pub(super) fn ended(call_id: &str, server: &str, status: Outcome, took: Duration) {
    let status = status.as_str();
    counter!(OUTCOMES, "server" => server.to_owned(), "status" => status).increment(1);
    histogram!(CALL_TIME, "server" => server.to_owned()).record(took);
    tracing::debug!(call_id, status, duration_ms = took.as_millis() as u64, "a call ended");
}

pub(super) fn recorded(took: Duration) {
    histogram!(RECORD_TIME).record(took);
}
