//! Makes an allowed call, and says how it ended.

use std::sync::Arc;
use std::time::Duration;

use deedlog_chain::MAX_CONTENT_BYTES;
use deedlog_client::proto::NewEvent;
use deedlog_events::call::{self, Outcome, OutcomeContent, ToolCompleted};
use deedlog_events::{Id, encode_content};
use deedlog_seal::Sealed;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use super::record::record;
use crate::catalog::Tool;
use crate::link::ClientLink;
use crate::reply::{self, Failure, Reply};
use crate::upstream::{ATTEMPTS, CallError, Session, Upstream};
use crate::{Caller, Gateway, HookedOutcome, recorder};

/// How much of an error result's text is repeated as the call's message.
const ERROR_CHARS: usize = 1000;
const CALL: &str = "tools/call";

/// What is recorded of a call's end, before masking.
pub(super) struct CallEnd {
    pub(super) status: Outcome,
    pub(super) response: Option<Value>,
    pub(super) error: Option<String>,
    /// Whether the server is known never to have had the call.
    never_sent: bool,
}

impl CallEnd {
    pub(super) fn answered(status: Outcome, response: Value) -> Self {
        Self { status, response: Some(response), error: None, never_sent: false }
    }

    pub(super) fn failed(status: Outcome, failure: &Failure) -> Self {
        Self { status, response: None, error: Some(failure.message.clone()), never_sent: false }
    }
}

/// A call that gave no result: what its caller is told, and what is recorded.
type Failed = (Reply, CallEnd);

impl Gateway {
    /// With `checked`, the result is held to the tool's contract.
    pub(super) async fn perform(
        &self,
        upstream: &Upstream,
        tool: &Tool,
        arguments: Value,
        link: ClientLink,
        checked: bool,
    ) -> (Reply, CallEnd) {
        let name = &tool.full_name;
        let mut params = json!({ "name": tool.name });
        params["arguments"] = arguments;
        let result = match self.send(upstream, tool, CALL, params, &link).await {
            Ok(result) => result,
            Err(failed) => return failed,
        };
        let is_final = result["resultType"] != "input_required";
        if let (true, Err(problem)) = (checked && is_final, tool.check_result(&result)) {
            let message = format!(
                "The tool '{name}' did run, but its result breaks its output schema: {problem}"
            );
            let (reply, end) = self.failed(Outcome::Error, "invalid_output", message);
            return (reply, CallEnd { response: Some(result), ..end });
        }
        let status = if result["isError"] == true { Outcome::Error } else { Outcome::Success };
        (Ok(result.clone()), CallEnd::answered(status, result))
    }

    /// `method` is one that reads, such as `resources/read`.
    pub(super) async fn perform_fetch(
        &self,
        upstream: &Upstream,
        method: &Tool,
        params: Value,
        link: ClientLink,
    ) -> (Reply, CallEnd) {
        match self.send(upstream, method, &method.name, params, &link).await {
            Ok(result) => (Ok(result.clone()), CallEnd::answered(Outcome::Success, result)),
            Err(failed) => failed,
        }
    }

    async fn session_for(
        &self,
        upstream: &Upstream,
        tool: &Tool,
        method: &str,
    ) -> Result<Arc<Session>, Failed> {
        let name = &tool.full_name;
        let session = upstream.session().await.map_err(|problem| {
            let message = format!("'{name}' was not called: its server is not running: {problem}");
            self.never_sent(Outcome::Error, "upstream_unavailable", message)
        })?;
        // Its server may have died after the decision, and come back with other tools.
        if method == CALL
            && self.holds_changes()
            && !self.pins.still_holds(upstream, &tool.name).await
        {
            let message = format!("'{name}' was not called: it is no longer as it was pinned.");
            return Err(self.never_sent(Outcome::Error, "tool_changed", message));
        }
        Ok(session)
    }

    async fn send(
        &self,
        upstream: &Upstream,
        tool: &Tool,
        method: &str,
        params: Value,
        link: &ClientLink,
    ) -> Result<Value, Failed> {
        let name = &tool.full_name;
        for _ in 0..ATTEMPTS {
            let session = self.session_for(upstream, tool, method).await?;
            if link.cancel.is_cancelled() {
                let message = format!("The call of '{name}' was cancelled before it was sent.");
                return Err(self.never_sent(Outcome::Cancelled, "cancelled", message));
            }
            let request = session.request(method, params.clone(), link, tool.timeout());
            match self
                .closing
                .run_until_cancelled(request)
                .await
                .unwrap_or(Err(CallError::Cancelled))
            {
                Err(CallError::Expired) => {}
                answer => return answer.map_err(|error| self.explain_error(name, error)),
            }
        }
        Err(self.explain_error(name, CallError::Expired))
    }

    fn explain_error(&self, name: &str, error: CallError) -> Failed {
        match error {
            CallError::Refused(error) => {
                let end = CallEnd::answered(Outcome::Error, json!({ "error": error }));
                let message = Some(error.message.to_string());
                (Err(error), CallEnd { error: message, ..end })
            }
            CallError::NotDelivered(_) | CallError::TurnedAway(_) | CallError::Expired => {
                let message = format!("'{name}' was not called: {error}. Try again.");
                self.never_sent(Outcome::Error, "upstream_unavailable", message)
            }
            CallError::NotSignedIn(problem) => {
                let message = format!("'{name}' was not called: {problem}");
                self.never_sent(Outcome::Error, "login_required", message)
            }
            CallError::TooLarge => {
                let message = format!("The tool '{name}' ran, but {error}.");
                self.failed(Outcome::Error, "result_too_large", message)
            }
            CallError::Timeout(_) => {
                let message = format!("'{name}' timed out: {error}. It may have run.");
                self.failed(Outcome::Timeout, "timeout", message)
            }
            CallError::Cancelled => {
                let message = format!("The call of '{name}' was cancelled. It may have run.");
                self.failed(Outcome::Cancelled, "cancelled", message)
            }
            CallError::Lost(_) | CallError::Unreadable(_) => {
                let message = format!(
                    "'{name}' was called, but {error}. It may have run, and was not retried."
                );
                self.failed(Outcome::Unknown, "outcome_unknown", message)
            }
        }
    }

    fn failed(&self, status: Outcome, code: &'static str, message: String) -> Failed {
        let failure = Failure::new(code, self.masker.text(&message));
        (Ok(failure.result()), CallEnd::failed(status, &failure))
    }

    fn never_sent(&self, status: Outcome, code: &'static str, message: String) -> Failed {
        let (reply, end) = self.failed(status, code, message);
        (reply, CallEnd { never_sent: true, ..end })
    }

    /// The outcome of a call whose decision was recorded only after its caller had been refused.
    pub(super) fn not_made(&self, call_id: &Id, why: &deedlog_client::Error) -> NewEvent {
        let message = format!("The call was not made: {why}");
        let (_, end) = self.never_sent(Outcome::Error, "ledger_unavailable", message);
        self.outcome_event(call_id, end, Some(Duration::ZERO), None)
    }

    /// Records how a coding agent's calls ended, and returns once that is synced.
    pub async fn end_hooked(
        &self,
        caller: &Caller,
        ends: Vec<(Id, HookedOutcome)>,
    ) -> Result<(), deedlog_client::Error> {
        let event = |(id, outcome): (Id, HookedOutcome)| {
            let HookedOutcome { status, response, error, took, never_ran } = outcome;
            self.outcome_event(
                &id,
                CallEnd { status, response, error, never_sent: never_ran },
                took,
                None,
            )
        };
        if !ends.is_empty() {
            record(caller, ends.into_iter().map(event).collect()).await?;
        }
        Ok(())
    }

    pub(super) fn outcome_event(
        &self,
        call_id: &Id,
        end: CallEnd,
        took: Option<Duration>,
        result_key: Option<Sealed>,
    ) -> NewEvent {
        let duration_ms = took.map(|took| took.as_millis() as u64);
        let mut texts = json!([null, end.error]);
        texts[0] = end.response.unwrap_or_default();
        let has_secret = self.masker.json(&mut texts);
        let response = &texts[0];
        let error = texts[1].as_str();
        // Cut only after masking, since half a secret would not be recognised.
        let error = error
            .or_else(|| reply::texts(response).next().filter(|_| end.status == Outcome::Error));
        let content = OutcomeContent {
            response: to_raw_value(response).ok().filter(|_| !response.is_null()),
            error: error.map(|text| text.chars().take(ERROR_CHARS).collect()),
            result_key: result_key.clone(),
            unmasked: None,
        };
        let mut content = encode_content(&content);
        if content.len() > MAX_CONTENT_BYTES {
            let error =
                Some("with its secrets masked, the response was too large to record".to_owned());
            content =
                encode_content(&OutcomeContent { error, result_key, ..OutcomeContent::default() });
        }
        let facts = ToolCompleted {
            status: end.status,
            duration_ms,
            has_secret,
            never_sent: end.never_sent,
        };
        NewEvent { stream: call::stream(call_id.as_str()), content, ..recorder::event(&facts) }
    }
}
