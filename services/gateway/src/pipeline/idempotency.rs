//! A repeated idempotency key gives the first outcome. The node says which call a key stands for.

use std::time::Duration;

use deedlog_client::Error;
use deedlog_client::proto::{ActivityRow, FindKeyedCallRequest, GetActivityRequest};
use deedlog_events::Id;
use deedlog_events::call::Mode;
use deedlog_policy::intent;
use serde_json::{Value, json};

use super::ruling::Ruling;
use crate::catalog::Tool;
use crate::link::ClientLink;
use crate::reply::{self, Failure};
use crate::request::{Keyed, Request, fingerprint};
use crate::{Caller, Gateway, results};

const POLL: Duration = Duration::from_millis(50);

impl Gateway {
    /// The answer to an earlier call with this request's key, once that call has ended.
    /// A key that was used for another call becomes the request's problem. `held` is the held call
    /// that the request repeats, which has not ended.
    pub(super) async fn first_outcome(
        &self,
        caller: &Caller,
        request: &mut Request,
        tool: Option<&Tool>,
        held: Option<&Id>,
        link: &ClientLink,
        ruling: &mut Ruling,
    ) -> Result<Option<Value>, Error> {
        let Some(tool) = tool.filter(|tool| tool.acts() && request.problem.is_none()) else {
            return Ok(None);
        };
        let Some(question) = question(caller, request, tool) else { return Ok(None) };
        let (_, default_mode) = intent::modes(&self.rules, &tool.server, &tool.name);
        let mode = request.mode.valid().unwrap_or(default_mode);
        loop {
            let found = caller.node.find_keyed_call(question.clone()).await?;
            let id = found.call_id;
            let Some(status) = found.status.filter(|_| held.is_none_or(|held| held.as_str() != id))
            else {
                let call_digest = found.call_digest;
                request.keyed = id.parse().ok().map(|call_id| Keyed { call_id, call_digest });
                return Ok(None);
            };
            let first = || caller.node.get_activity(GetActivityRequest { id: id.clone() });
            let is_same = match found.is_same_call {
                Some(is_same) => is_same,
                None => self.looks_the_same(&first().await?, request, tool),
            };
            if status == "held" || !is_same {
                request.problem = Some("this idempotency_key was used for a different call".into());
                return Ok(None);
            }
            // The rest of the run need not wait for the first call too.
            ruling.turn = None;
            let mut result = if mode == Mode::OneWay {
                reply::accepted(&id)
            } else if status != "running" {
                self.stored_outcome(caller, first().await?).await?
            } else {
                tokio::select! {
                    () = tokio::time::sleep(POLL) => continue,
                    () = link.given_up() => {}
                    () = self.closing.cancelled() => {}
                }
                Failure::new(
                    "cancelled",
                    "The wait for the first call with this key was cancelled.",
                )
                .result()
            };
            reply::annotate(&mut result, "call_id", &id);
            reply::annotate(&mut result, "repeated", true);
            return Ok(Some(result));
        }
    }

    /// For a call whose record has no digest, as after an erasure.
    fn looks_the_same(&self, first: &ActivityRow, request: &Request, tool: &Tool) -> bool {
        let (arguments, _) = request.recordable_arguments(&self.masker);
        let same_arguments = |recorded: &String| {
            serde_json::from_str::<Value>(recorded).is_ok_and(|recorded| recorded == arguments)
        };
        (first.server_name(), first.tool_name()) == (&tool.server, &tool.name)
            && first.arguments_json.as_ref().is_none_or(same_arguments)
    }

    /// The stored result while there is one; then the recorded one, unless that holds a mask.
    async fn stored_outcome(&self, caller: &Caller, first: ActivityRow) -> Result<Value, Error> {
        if let Some(result) = self.results.get(caller, &first.id).await? {
            let limit = self.config.settings.results.preview_over_chars;
            return Ok(results::preview(&result, &first.id, limit).unwrap_or(result));
        }
        let is_whole =
            first.status == "success" && first.r#type == "tool_call" && !first.has_secret;
        let recorded = first.response_json.as_ref().filter(|_| is_whole);
        Ok(recorded.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_else(|| {
            let code = if first.status == "unknown" { "outcome_unknown" } else { "already_called" };
            let text = format!(
                "This call was made before, with the status {}, and is not made again. Its result is not kept.",
                first.status
            );
            Failure::new(code, text).result()
        }))
    }
}

/// A key is its caller's own, and its project's or organization's where the tool needs one.
fn question(caller: &Caller, request: &Request, tool: &Tool) -> Option<FindKeyedCallRequest> {
    let mut key_parts = vec![caller.principal.name.clone(), request.idempotency_key.clone()?];
    key_parts.extend(request.context_id(tool).map(String::from));
    let fingerprint = fingerprint(json!([tool.server, tool.name, request.arguments]));
    Some(FindKeyedCallRequest { key_parts, fingerprint })
}
