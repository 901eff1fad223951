//! The one way a tool is called: parse, decide, record, call, record, reply.

mod approval;
mod content;
mod decision;
mod dispatch;
mod idempotency;
mod metrics;
mod outcome;
mod record;
mod refusal;
mod ruling;
mod state;
mod undo;

use std::pin::pin;
use std::sync::Arc;

use deedlog_client::{Code, Error};
use deedlog_events::call::Mode;
use deedlog_events::rules::BUILT_IN_SERVER;
use deedlog_policy::approval::covers_server;
use futures::future::BoxFuture;
use serde_json::Value;
use tokio::sync::oneshot;

use self::record::{Patience, record};
use crate::catalog::{Target, Tool};
use crate::link::ClientLink;
use crate::reply::{self, Failure, Reply};
use crate::request::{Lookup, Request};
use crate::{Caller, Gateway};

pub(crate) use self::approval::Question;
pub use self::metrics::describe_metrics;
pub use self::undo::check_plan;

/// How often one call is decided: again after its user's answer, or after losing a race.
const MAX_ROUNDS: usize = 8;
/// How many calls one gateway has open at once. More are refused with "try again".
pub(crate) const MAX_OPEN_CALLS: usize = 4096;

impl Gateway {
    /// The call runs as a task of its own, so its outcome is recorded whether or not anyone still waits.
    pub(crate) async fn call(
        self: &Arc<Self>,
        caller: &Caller,
        request: Request,
        link: ClientLink,
    ) -> Reply {
        if self.calls.len() >= MAX_OPEN_CALLS || self.closing.is_cancelled() {
            metrics::turned_away("overloaded");
            return Ok(Failure::new(
                "overloaded",
                "The gateway takes no more calls now; try again.",
            )
            .result());
        }
        let gateway = Arc::clone(self);
        let caller = caller.clone();
        let (reply, replied) = oneshot::channel();
        let _waiting = link.caller_gone.clone().drop_guard();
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

    /// For a call made within the task of another, which is why it is boxed.
    fn call_within<'a>(&'a self, caller: &'a Caller, request: Request) -> BoxFuture<'a, Value> {
        Box::pin(async move {
            match self.run(caller, request, caller.link(), &mut drop).await {
                Ok(Ok(result)) => result,
                Ok(Err(error)) => Failure::new("upstream_error", error.message).result(),
                Err(error) => unrecorded(&error),
            }
        })
    }

    /// An error means that the decision could not be recorded, and that nothing was done.
    async fn run(
        &self,
        caller: &Caller,
        mut request: Request,
        link: ClientLink,
        answer_early: &mut impl FnMut(Reply),
    ) -> Result<Reply, Error> {
        let mut has_asked = false;
        let mut patience = Patience::new();
        for _ in 0..MAX_ROUNDS {
            let rules = patience.wait(self.recorder.rules()).await??;
            let tool = self.resolve(caller, &mut request).await?;
            let tool = tool.as_deref();
            let mut ruling = patience.wait(self.ruling(caller, &request, tool)).await??;
            let approval =
                patience.wait(self.approval_request(caller, &request, tool, &ruling)).await??;
            let held = approval.as_ref().and_then(|approval| Some(&approval.found.as_ref()?.id));
            if let Some(first) =
                self.first_outcome(caller, &mut request, tool, held, &link, &mut ruling).await?
            {
                return Ok(Ok(first));
            }
            let decided = self.decide(caller, &request, tool, approval.as_ref(), &ruling, rules);
            let allowed = tool.filter(|_| decided.refusal.is_none());
            if let Some(Target::BuiltIn(built_in)) =
                allowed.filter(|tool| !tool.acts()).map(|tool| &tool.target)
            {
                drop(ruling);
                let answered =
                    self.answer_built_in(caller, *built_in, &request, &decided, &link).await;
                let Some(result) = self.unless_overtaken(answered).await? else { continue };
                metrics::decided(caller, tool, &decided);
                return Ok(Ok(result));
            }
            if request.hooked.as_ref().is_some_and(|call| !call.is_recorded_as(decided.decision)) {
                return Ok(Ok(decided.stamp(decided.refused(), &Default::default())));
            }
            let mut recording = pin!(record(caller, decided.events()));
            let recorded = match patience.wait(&mut recording).await {
                Ok(recorded) => recorded,
                Err(late) => {
                    let refusal = unrecorded(&late);
                    answer_early(Ok(refusal.clone()));
                    // The decision may still land, and must not then stand as a call that runs.
                    if recording.await.is_ok() && allowed.is_some() {
                        let _ = record(caller, vec![self.not_made(&decided.call_id, &late)]).await;
                    }
                    return Ok(Ok(refusal));
                }
            };
            drop(ruling);
            let Some(position) = self.unless_overtaken(recorded).await? else { continue };
            metrics::decided(caller, tool, &decided);
            let question = decided.awaited.as_ref().zip(decided.question.as_ref());
            if let Some((tool, question @ (id, _))) = tool.zip(question).filter(|_| !has_asked) {
                has_asked = true;
                if self.ask_user(caller, &request, tool, question, &link).await? {
                    request.approval_id = Some(id.to_string());
                    continue;
                }
            }
            let Some(tool) = allowed else {
                return Ok(Ok(decided.stamp(decided.refused(), &position)));
            };
            let upstream = match &tool.target {
                Target::Upstream(upstream) => upstream,
                Target::Agent => {
                    return Ok(Ok(
                        decided.stamp(reply::accepted(decided.call_id.as_str()), &position)
                    ));
                }
                Target::BuiltIn(built_in) => {
                    let result =
                        self.run_built_in(caller, *built_in, &request, &decided, &link).await;
                    return Ok(Ok(decided.stamp(result, &position)));
                }
            };
            let mut link = ClientLink { header: request.context_header(tool), ..link };
            if decided.mode == Some(Mode::OneWay) {
                answer_early(Ok(
                    decided.stamp(reply::accepted(decided.call_id.as_str()), &position)
                ));
                link = ClientLink { header: link.header, ..caller.link() };
            }
            let reply = self.run_upstream(caller, upstream, tool, request, &decided, link).await;
            return Ok(reply.map(|result| decided.stamp(result, &position)));
        }
        let message = "The call was not made: equal calls keep overtaking it. Try again.";
        Ok(Ok(Failure::new("conflict", message).result()))
    }

    /// None where the call must be decided again: another got to its idempotency key or its approval
    /// first, or the published policy or a suspension has just changed.
    async fn unless_overtaken<T>(&self, recorded: Result<T, Error>) -> Result<Option<T>, Error> {
        match recorded {
            Err(error) if error.code == Code::FailedPrecondition => {
                self.recorder.controls.fetch().await.map(|()| None)
            }
            recorded => recorded.map(Some),
        }
    }

    async fn resolve(
        &self,
        caller: &Caller,
        request: &mut Request,
    ) -> Result<Option<Arc<Tool>>, Error> {
        let tool = match request.lookup {
            Lookup::FullName => self.find_tool(caller, &request.name).await?,
            Lookup::DirectName => self.find_direct_tool(caller, &request.name).await?,
            Lookup::BuiltIn(built_in) => Some(self.built_in_tool(built_in)),
            Lookup::Fetch => request.fetched.clone(),
            Lookup::Hook => request.fetched.clone().filter(|tool| {
                tool.server == BUILT_IN_SERVER
                    || covers_server(&caller.principal.grant, &tool.server)
            }),
            Lookup::Unlisted => None,
        };
        Ok(tool.inspect(|tool| request.fit_to(tool, &caller.principal.grant)))
    }
}

fn unrecorded(error: &Error) -> Value {
    let code = if matches!(error.code, Code::PermissionDenied | Code::Unauthenticated) {
        "not_permitted"
    } else {
        "ledger_unavailable"
    };
    metrics::turned_away(code);
    Failure::new(code, format!("The call was not made, because it could not be recorded: {error}"))
        .result()
}
