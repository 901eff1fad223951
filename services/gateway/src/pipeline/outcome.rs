//! Makes an allowed call, and says how it ended.

use std::time::Instant;

use deedlog_chain::MAX_CONTENT_BYTES;
use deedlog_client::proto::NewEvent;
use deedlog_events::call::{self, Outcome, OutcomeContent, ToolCompleted};
use deedlog_events::{Id, encode_content};
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use crate::catalog::Tool;
use crate::reply::{self, Failure, Reply};
use crate::upstream::{CallError, Link, Upstream};
use crate::{Gateway, recorder};

/// How much of an error result's text is repeated as the call's message.
const ERROR_CHARS: usize = 1000;

/// What is recorded of a call's end, before masking.
pub(super) struct Ending {
    pub(super) status: Outcome,
    pub(super) response: Option<Value>,
    pub(super) error: Option<String>,
}

impl Ending {
    pub(super) fn failed(status: Outcome, failure: &Failure) -> Self {
        Self { status, response: None, error: Some(failure.message.clone()) }
    }
}

impl Gateway {
    pub(super) async fn perform(
        &self,
        upstream: &Upstream,
        tool: &Tool,
        arguments: Value,
        link: Link,
        checked: bool,
    ) -> (Reply, Ending) {
        let name = &tool.full_name;
        let failed = |status, code, message: String| {
            let failure = Failure::new(code, self.masker.text(&message));
            (Ok(failure.result()), Ending::failed(status, &failure))
        };
        let session = match upstream.session().await {
            Ok(session) => session,
            Err(problem) => {
                return failed(
                    Outcome::Error,
                    "upstream_unavailable",
                    format!("'{name}' was not called: its server is not running: {problem}"),
                );
            }
        };
        // Its server may have died after the decision, and come back with other tools.
        if self.holds_changes() && !self.pins.still_holds(upstream, &tool.name).await {
            let message = format!("'{name}' was not called: it is no longer as it was pinned.");
            return failed(Outcome::Error, "tool_changed", message);
        }
        if link.cancel.is_cancelled() {
            let message = format!("The call of '{name}' was cancelled before it was sent.");
            return failed(Outcome::Cancelled, "cancelled", message);
        }
        let mut params = json!({ "name": tool.name });
        params["arguments"] = arguments;
        let answer = self.closing.run_until_cancelled(session.request(
            "tools/call",
            params,
            &link,
            tool.timeout(),
        ));
        let result = match answer.await.unwrap_or(Err(CallError::Cancelled)) {
            Ok(result) => result,
            Err(CallError::Refused(error)) => {
                let ending = Ending {
                    status: Outcome::Error,
                    response: Some(json!({ "error": error })),
                    error: Some(error.message.to_string()),
                };
                return (Err(error), ending);
            }
            Err(error @ CallError::NotDelivered(_)) => {
                let message = format!("'{name}' was not called: {error}. Try again.");
                return failed(Outcome::Error, "upstream_unavailable", message);
            }
            Err(CallError::NotSignedIn(problem)) => {
                let message = format!("'{name}' was not called: {problem}");
                return failed(Outcome::Error, "login_required", message);
            }
            Err(error @ CallError::TooLarge) => {
                return failed(
                    Outcome::Error,
                    "result_too_large",
                    format!("The tool '{name}' ran, but {error}."),
                );
            }
            Err(error @ CallError::Timeout(_)) => {
                return failed(
                    Outcome::Timeout,
                    "timeout",
                    format!("'{name}' timed out: {error}. It may have run."),
                );
            }
            Err(CallError::Cancelled) => {
                return failed(
                    Outcome::Cancelled,
                    "cancelled",
                    format!("The call of '{name}' was cancelled. It may have run."),
                );
            }
            Err(error @ CallError::Lost(_)) => {
                return failed(
                    Outcome::Unknown,
                    "outcome_unknown",
                    format!(
                        "'{name}' was called, but {error}. It may have run, and was not retried."
                    ),
                );
            }
        };
        let is_final = result["resultType"] != "input_required";
        if let (true, Err(problem)) = (checked && is_final, tool.check_result(&result)) {
            let (reply, ending) = failed(
                Outcome::Error,
                "invalid_output",
                format!(
                    "The tool '{name}' did run, but its result breaks its output schema: {problem}"
                ),
            );
            return (reply, Ending { response: Some(result), ..ending });
        }
        let status = if result["isError"] == true { Outcome::Error } else { Outcome::Success };
        let ending = Ending { status, response: Some(result.clone()), error: None };
        (Ok(result), ending)
    }

    pub(super) fn outcome_event(&self, call_id: &Id, ending: Ending, began: Instant) -> NewEvent {
        let duration_ms = Some(began.elapsed().as_millis() as u64);
        let mut texts = json!([null, ending.error]);
        texts[0] = ending.response.unwrap_or_default();
        let has_secret = self.masker.json(&mut texts);
        let (response, error) = (&texts[0], texts[1].as_str());
        // Cut only after masking, since half a secret would not be recognised.
        let error = error
            .or_else(|| reply::texts(response).next().filter(|_| ending.status == Outcome::Error));
        let content = OutcomeContent {
            response: to_raw_value(response).ok().filter(|_| !response.is_null()),
            error: error.map(|text| text.chars().take(ERROR_CHARS).collect()),
        };
        let mut content = encode_content(&content);
        if content.len() > MAX_CONTENT_BYTES {
            let error =
                Some("with its secrets masked, the response was too large to record".to_owned());
            content = encode_content(&OutcomeContent { response: None, error });
        }
        let facts = ToolCompleted { status: ending.status, duration_ms, has_secret };
        NewEvent { stream: call::stream(call_id.as_str()), content, ..recorder::event(&facts) }
    }
}
