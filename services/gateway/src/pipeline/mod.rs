//! The one way a tool is called: parse, decide, record, call, record, reply.

mod decision;
mod idempotency;
mod outcome;
mod refusal;
mod request;

use std::sync::Arc;
use std::time::Instant;

use deedlog_client::proto::{NewEvent, Position};
use deedlog_client::{Code, Error};
use deedlog_events::Id;
use deedlog_events::call::{Mode, Outcome, Variant};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use self::decision::Decided;
use self::outcome::Ending;
use self::request::Lookup;
pub(crate) use self::request::Request;
use crate::builtin::BuiltIn;
use crate::catalog::{Target, Tool};
use crate::reply::{self, Failure, Reply};
use crate::upstream::{Link, Upstream};
use crate::{Caller, Gateway, results};

/// How many calls one gateway has open at once. More are refused with "try again".
const MAX_OPEN_CALLS: usize = 4096;

impl Gateway {
    /// The call runs as a task of its own, so its outcome is recorded whether or not anyone still waits.
    pub(crate) async fn call(
        self: &Arc<Self>,
        caller: &Caller,
        request: Request,
        link: Link,
    ) -> Reply {
        if self.calls.len() >= MAX_OPEN_CALLS || self.closing.is_cancelled() {
            return Ok(Failure::new(
                "overloaded",
                "The gateway takes no more calls now; try again.",
            )
            .result());
        }
        let (gateway, caller) = (Arc::clone(self), caller.clone());
        let (reply, replied) = oneshot::channel();
        self.calls.spawn(async move {
            let mut reply = Some(reply);
            let mut answer = |answer| drop(reply.take().map(|reply| reply.send(answer)));
            let last = gateway.run(&caller, request, link, &mut answer).await;
            answer(last.unwrap_or_else(|error| Ok(unrecorded(&error))));
        });
        replied
            .await
            .unwrap_or_else(|_| Err(rmcp::ErrorData::internal_error("the gateway failed", None)))
    }

    /// An error means that the decision could not be recorded, and that nothing was done.
    async fn run(
        &self,
        caller: &Caller,
        mut request: Request,
        link: Link,
        answer_early: &mut impl FnMut(Reply),
    ) -> Result<Reply, Error> {
        let tool = self.resolve(caller, &mut request).await;
        loop {
            if let Some(first) = self.first_outcome(caller, &mut request, tool.as_deref()).await? {
                return Ok(Ok(first));
            }
            let decided =
                self.decide(caller, &request, tool.as_deref(), self.recorder.rules().await?);
            let Some(tool) = tool.as_deref().filter(|_| decided.refusal.is_none()) else {
                let refusal = decided.refusal.as_ref().map(Failure::result).unwrap_or_default();
                return Ok(Ok(
                    decided.stamp(refusal, &record(caller, vec![decided.event.clone()]).await?)
                ));
            };
            let upstream = match &tool.target {
                Target::BuiltIn(built_in) => {
                    return self.run_built_in(caller, *built_in, &request, &decided).await.map(Ok);
                }
                Target::Upstream(upstream) => upstream,
            };
            let position = match record(caller, vec![decided.event.clone()]).await {
                // Another call with the same idempotency key got there first.
                Err(error)
                    if error.code == Code::FailedPrecondition
                        && request.idempotency_key.is_some() =>
                {
                    continue;
                }
                recorded => recorded?,
            };
            let mut link = Link { header: request.context_header(tool), ..link };
            if decided.mode == Some(Mode::OneWay) {
                answer_early(Ok(decided.stamp(accepted(decided.call_id.as_str()), &position)));
                link = Link { header: link.header, ..Link::default() };
            }
            let reply = self.run_upstream(caller, upstream, tool, request, &decided, link).await;
            return Ok(reply.map(|result| decided.stamp(result, &position)));
        }
    }

    async fn resolve(&self, caller: &Caller, request: &mut Request) -> Option<Arc<Tool>> {
        let tool = match request.lookup {
            Lookup::FullName => self.find_tool(caller, &request.name).await?,
            Lookup::DirectName => self.find_direct_tool(caller, &request.name).await?,
            Lookup::BuiltIn(built_in) => self.built_in_tool(built_in),
            Lookup::Unlisted => return None,
        };
        let problem = request.problem.clone();
        request.fit_to(&tool, &caller.principal.grant);
        if matches!(tool.target, Target::BuiltIn(BuiltIn::Memory(_))) {
            // The node checks these arguments, and forgives more than their schema says.
            request.problem = problem;
        }
        Some(tool)
    }

    /// A built-in tool changes nothing outside the ledger, so one batch records it, before its answer is given.
    async fn run_built_in(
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
        if matches!(built_in, BuiltIn::Memory(_)) {
            // The node records it, as the one entry that holds its text.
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

    async fn run_upstream(
        &self,
        caller: &Caller,
        upstream: &Upstream,
        tool: &Tool,
        request: Request,
        decided: &Decided,
        link: Link,
    ) -> Reply {
        let (began, call_id, direct) =
            (Instant::now(), decided.call_id.as_str(), request.variant == Variant::Direct);
        let two_way = decided.mode == Some(Mode::TwoWay);
        let keep = !two_way || request.idempotency_key.is_some();
        let (reply, ending) = self.perform(upstream, tool, request.arguments, link, two_way).await;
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
        if let Err(error) =
            record(caller, vec![self.outcome_event(&decided.call_id, ending, began)]).await
        {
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

impl Request {
    pub(crate) fn run(&self) -> Option<Id> {
        self.run.clone()
    }

    pub(crate) fn project(&self) -> Option<Id> {
        self.project.valid()
    }
}

/// Returns once the events are synced, with the position of the first.
async fn record(caller: &Caller, events: Vec<NewEvent>) -> Result<Position, Error> {
    Ok(caller.node.append(events).await?.into_iter().next().unwrap_or_default())
}

fn accepted(call_id: &str) -> Value {
    reply::structured(json!({ "status": "accepted", "call_id": call_id }))
}

fn unrecorded(error: &Error) -> Value {
    let code = if matches!(error.code, Code::PermissionDenied | Code::Unauthenticated) {
        "not_permitted"
    } else {
        "ledger_unavailable"
    };
    Failure::new(code, format!("The call was not made, because it could not be recorded: {error}"))
        .result()
}
