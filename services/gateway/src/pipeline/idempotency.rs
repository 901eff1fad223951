//! A repeated idempotency key gives the first outcome. The key names the call's stream, so the
//! ledger itself admits one such call, across restarts and across gateways.

use std::time::Duration;

use deedlog_client::proto::{ActivityRow, GetActivityRequest};
use deedlog_client::{Code, Error};
use deedlog_events::Id;
use deedlog_events::call::Mode;
use deedlog_policy::intent;
use serde_json::Value;

use super::{Request, accepted};
use crate::catalog::Tool;
use crate::reply::{self, Failure};
use crate::{Caller, Gateway, results};

const POLL: Duration = Duration::from_millis(50);

/// A key is its caller's own, and its project's or organization's where the tool needs one.
pub(super) fn call_id(caller: &Caller, request: &Request, tool: &Tool) -> Option<Id> {
    let (key, context) = (request.idempotency_key.as_deref()?, request.context_id(tool));
    let parts = [caller.principal.name.as_str(), key].into_iter();
    let more = [context.as_ref().map(Id::as_str), request.never_ran.as_deref()];
    Some(crate::derived_id(parts.chain(more.into_iter().flatten())))
}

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
    ) -> Result<Option<Value>, Error> {
        let (Some(tool), None) = (tool, &request.problem) else { return Ok(None) };

        let mode =
            request.mode.valid().unwrap_or(intent::modes(&self.rules, &tool.server, &tool.name).1);
        let (id, mut result) = loop {
            let id = call_id(caller, request, tool).filter(|id| Some(id) != held);
            let Some(id) = id.map(String::from) else { return Ok(None) };
            let first = match caller.node.get_activity(GetActivityRequest { id: id.clone() }).await
            {
                Err(error) if error.code == Code::NotFound => return Ok(None),
                first => first?,
            };
            if first.status == "blocked" {
                request.never_ran = Some(id);
                continue;
            } else if first.status == "held" || !self.is_same_call(&first, request, tool) {
                request.problem = Some("this idempotency_key was used for a different call".into());
                return Ok(None);
            } else if mode == Mode::OneWay {
                break (id.clone(), accepted(&id));
            } else if first.status != "running" {
                break (id, self.stored_outcome(caller, first));
            }
            tokio::time::sleep(POLL).await;
        };
        reply::annotate(&mut result, "call_id", &id);
        reply::annotate(&mut result, "repeated", true);
        Ok(Some(result))
    }

    fn is_same_call(&self, first: &ActivityRow, request: &Request, tool: &Tool) -> bool {
        let mut arguments = request.arguments.clone();
        self.masker.json(&mut arguments);
        let same_arguments = |recorded: &String| {
            serde_json::from_str::<Value>(recorded).is_ok_and(|recorded| recorded == arguments)
        };
        (first.server_name(), first.tool_name()) == (&tool.server, &tool.name)
            && first.arguments_json.as_ref().is_none_or(same_arguments)
    }

    /// The stored result while there is one; then the recorded one, unless that holds a mask.
    fn stored_outcome(&self, caller: &Caller, first: ActivityRow) -> Value {
        if let Some(result) = self.results.get(&first.id, &caller.principal.name) {
            return results::preview(
                &result,
                &first.id,
                self.config.settings.results.preview_over_chars,
            )
            .unwrap_or(result);
        }
        let recorded =
            first.response_json.as_ref().filter(|_| first.status == "success" && !first.has_secret);
        recorded.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_else(|| {
            let code = if first.status == "unknown" { "outcome_unknown" } else { "already_called" };
            let text = format!("This call was made before, with the status {}, and is not made again. Its result is not kept.", first.status);
            Failure::new(code, text).result()
        })
    }
}
