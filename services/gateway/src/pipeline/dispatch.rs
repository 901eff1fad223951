//! An allowed call, from its decision to its recorded outcome.

use std::time::Instant;

use deedlog_client::Error;
use deedlog_events::call::{Mode, Outcome, Variant};
use serde_json::{Value, json};

use super::decision::Decided;
use super::outcome::Ending;
use super::request::Lookup;
use super::{Request, record, tally};
use crate::builtin::BuiltIn;
use crate::catalog::Tool;
use crate::reply::{self, Failure, Reply};
use crate::upstream::{Link, Upstream};
use crate::{Caller, Gateway, results};

impl Gateway {
    /// One batch records a built-in tool, before its answer is given. It changes nothing outside the
    /// ledger, except by calls that are recorded themselves.
    pub(super) async fn run_built_in(
        &self,
        caller: &Caller,
        built_in: BuiltIn,
        request: &Request,
        decided: &Decided,
    ) -> Result<Value, Error> {
        let began = Instant::now();
        let answer = self.answer(caller, built_in, request).await;
        let mut result =
            answer.as_ref().map_or_else(Failure::result, |answer| reply::structured(&answer.value));
        if built_in.is_left_to_node() {
            for key in ["seq", "hash"] {
                if let Some(value) = answer.as_ref().ok().and_then(|answer| answer.value.get(key)) {
                    reply::annotate(&mut result, key, value);
                }
            }
            return Ok(result);
        }
        let ending = match &answer {
            Ok(answer) => Ending {
                status: Outcome::Success,
                response: Some(json!({ "seqs": answer.seqs })),
                error: None,
            },
            Err(failure) => Ending::failed(Outcome::Error, failure),
        };
        let position = record(
            caller,
            vec![decided.event.clone(), self.outcome_event(&decided.call_id, ending, began)],
        )
        .await?;
        Ok(decided.stamp(result, &position))
    }

    pub(super) async fn run_upstream(
        &self,
        caller: &Caller,
        upstream: &Upstream,
        tool: &Tool,
        request: Request,
        decided: &Decided,
        link: Link,
    ) -> Reply {
        let capture = self.capture(caller, tool, &request, decided.call_id.as_str()).await;
        let (began, call_id, direct) =
            (Instant::now(), decided.call_id.as_str(), request.variant == Variant::Direct);
        let two_way = decided.mode == Some(Mode::TwoWay);
        let keep = !two_way || request.idempotency_key.is_some();
        let (reply, ending) = self.perform(upstream, tool, request.arguments, link, two_way).await;
        let status = ending.status;
        tally::ended(call_id, upstream.name(), status, began.elapsed());
        let mut events = vec![self.outcome_event(&decided.call_id, ending, began)];
        if let (Some(capture), Outcome::Success | Outcome::Error) = (&capture, status) {
            let result = reply.as_ref().ok().filter(|_| status == Outcome::Success).cloned();
            events.extend(self.inverse_event(capture, result).await);
        }
        let mut reply = match reply {
            Err(error) if request.lookup != Lookup::DirectName || !two_way => {
                Ok(Failure::new("upstream_error", error.message).result())
            }
            reply => reply,
        };
        if let Ok(result) = &mut reply {
            let preview = (!direct)
                .then(|| {
                    results::preview(
                        result,
                        call_id,
                        self.config.settings.results.preview_over_chars,
                    )
                })
                .flatten();
            if keep || preview.is_some() {
                match (self.results.put(call_id, &caller.principal.name, result), preview) {
                    (Ok(()), Some(preview)) => *result = preview,
                    (Ok(()), None) => {}
                    (Err(error), _) => {
                        tracing::warn!(%error, "cannot store a result, so it is passed on whole")
                    }
                }
            }
        }
        if let Err(error) = record(caller, events).await {
            let warning =
                format!("deedlog: the tool ran, but its outcome could not be recorded: {error}");
            tracing::error!(call_id, "{warning}");
            if let Ok(result) = &mut reply {
                result["content"]
                    .as_array_mut()
                    .into_iter()
                    .for_each(|blocks| blocks.push(reply::text(&warning)));
                reply::annotate(result, "warning", warning);
            }
        }
        reply
    }
}
