//! An allowed call, from its decision to its recorded outcome.

use std::time::Instant;

use deedlog_client::Error;
use deedlog_client::proto::NewEvent;
use deedlog_events::call::{Mode, Outcome, Variant};
use deedlog_seal::Sealed;
use rmcp::model::ServerRequest;
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::decision::Decided;
use super::metrics;
use super::outcome::CallEnd;
use crate::builtin::Answer;
use crate::catalog::{BuiltIn, Tool};
use crate::link::{ClientLink, Relayed};
use crate::pipeline::record::record;
use crate::reply::{self, Failure, Reply};
use crate::request::{Lookup, Request};
use crate::upstream::{Offer, Upstream};
use crate::{Caller, Gateway, results};

/// A result that is stored for its caller to read later.
#[derive(Default)]
struct Stored {
    key: Option<Sealed>,
    /// What the caller gets in its place, once the key is on record.
    preview: Option<Value>,
}

impl Gateway {
    /// A built-in tool that changes nothing, or only by a command that the node records. One batch
    /// records its decision and its outcome, before its answer is given.
    pub(super) async fn answer_built_in(
        &self,
        caller: &Caller,
        built_in: BuiltIn,
        request: &Request,
        decided: &Decided,
        link: &ClientLink,
    ) -> Result<Value, Error> {
        let began = Instant::now();
        let answering = self.answer(caller, built_in, request, link);
        if built_in.is_left_to_node() {
            return Ok(as_recorded_by_node(answering.await));
        }
        let (result, end) = tokio::select! {
            answer = answering => end_of(answer),
            () = link.given_up() => {
                let failure = Failure::new("cancelled", "The call was cancelled.");
                (failure.result(), CallEnd::failed(Outcome::Cancelled, &failure))
            }
        };
        let stored = self.store(caller, decided, &result, false, built_in.may_be_large()).await;
        let outcome = self.outcome_event(&decided.call_id, end, Some(began.elapsed()), stored.key);
        let position = record(caller, vec![decided.event.clone(), outcome]).await?;
        Ok(decided.stamp(stored.preview.unwrap_or(result), &position))
    }

    /// A built-in tool that acts. Its decision is on record.
    pub(super) async fn run_built_in(
        &self,
        caller: &Caller,
        built_in: BuiltIn,
        request: &Request,
        decided: &Decided,
        link: &ClientLink,
    ) -> Value {
        let began = Instant::now();
        let (mut result, end) = end_of(self.answer(caller, built_in, request, link).await);
        let is_wanted_later = request.idempotency_key.is_some();
        let stored =
            self.store(caller, decided, &result, is_wanted_later, built_in.may_be_large()).await;
        let outcome = self.outcome_event(&decided.call_id, end, Some(began.elapsed()), stored.key);
        finish(caller, decided, vec![outcome], stored.preview, Some(&mut result)).await;
        result
    }

    pub(super) async fn run_upstream(
        &self,
        caller: &Caller,
        upstream: &Upstream,
        tool: &Tool,
        mut request: Request,
        decided: &Decided,
        link: ClientLink,
    ) -> Reply {
        self.learn_roots(upstream, &link).await;
        let call_id = decided.call_id.as_str();
        let watched =
            self.watch_files(caller, tool, &request, call_id, decided.run_id.as_str()).await;
        let capture = match watched {
            Some(_) => None,
            None => self.capture(caller, tool, &request, call_id).await,
        };
        let began = Instant::now();
        let two_way = decided.mode == Some(Mode::TwoWay);
        let arguments = request.arguments.take();
        let (reply, mut end) = match request.lookup {
            Lookup::Fetch => self.perform_fetch(upstream, tool, arguments, link).await,
            _ => self.perform(upstream, tool, arguments, link, two_way).await,
        };
        let took = began.elapsed();
        metrics::ended(call_id, upstream.name(), end.status, took);

        if let Some(watched) = watched {
            watched.end().await;
        }
        let mut inverse = None;
        if let (Some(capture), Outcome::Success | Outcome::Error) = (&capture, end.status) {
            let result = reply.as_ref().ok().filter(|_| end.status == Outcome::Success).cloned();
            inverse = self.inverse_event(capture, result).await;
        }
        // The result may repeat the restored secret, in a place where no rule would know it.
        if request.masked_arguments.is_some() && end.status == Outcome::Success {
            end.response = None;
        }

        let passes_errors = two_way && matches!(request.lookup, Lookup::DirectName | Lookup::Fetch);
        let mut reply = match reply {
            Err(error) if !passes_errors => {
                Ok(Failure::new("upstream_error", error.message).result())
            }
            reply => reply,
        };
        let is_wanted_later = !two_way || request.idempotency_key.is_some();
        let may_preview = !matches!(request.variant, Variant::Direct | Variant::Fetch);
        let stored = match &reply {
            Ok(result) => self.store(caller, decided, result, is_wanted_later, may_preview).await,
            Err(_) => Stored::default(),
        };
        let outcome = self.outcome_event(&decided.call_id, end, Some(took), stored.key);
        let events = [outcome].into_iter().chain(inverse).collect();
        finish(caller, decided, events, stored.preview, reply.as_mut().ok()).await;
        reply
    }

    /// A client of the newer era is asked within the first call to a server that wants them.
    async fn learn_roots(&self, upstream: &Upstream, link: &ClientLink) {
        let roots = self.upstreams.roots();
        let is_wanted = || upstream.live_session().is_some_and(|it| it.has_asked_for_roots());
        let Some(client) =
            link.relay.as_ref().filter(|_| roots.offer() == Offer::Unasked && is_wanted())
        else {
            return;
        };
        let (answer, answered) = oneshot::channel();
        let question = ServerRequest::ListRootsRequest(Default::default());
        let _ = client.send(Relayed::Request(question, answer)).await;
        let answered = self.closing.run_until_cancelled(link.cancel.run_until_cancelled(answered));
        if let Some(Some(Ok(listed))) = answered.await {
            roots.take_answer(json!(listed.ok()));
        }
    }

    /// A result that cannot be stored is passed on whole.
    async fn store(
        &self,
        caller: &Caller,
        decided: &Decided,
        result: &Value,
        is_wanted_later: bool,
        may_preview: bool,
    ) -> Stored {
        let call_id = decided.call_id.as_str();
        let limit = self.config.settings.results.preview_over_chars;
        let preview = may_preview.then(|| results::preview(result, call_id, limit)).flatten();
        if !is_wanted_later && preview.is_none() {
            return Stored::default();
        }
        let key = self.results.put(caller, call_id, result).await;
        Stored { preview: preview.filter(|_| key.is_some()), key }
    }
}

/// Records the end of a call that has run. The caller gets its result even where that fails.
async fn finish(
    caller: &Caller,
    decided: &Decided,
    events: Vec<NewEvent>,
    preview: Option<Value>,
    result: Option<&mut Value>,
) {
    let Err(error) = record(caller, events).await else {
        if let Some((result, preview)) = result.zip(preview) {
            *result = preview;
        }
        return;
    };
    let warning = format!("deedlog: the tool ran, but its outcome could not be recorded: {error}");
    tracing::error!(call_id = decided.call_id.as_str(), "{warning}");
    if let Some(result) = result {
        if let Some(blocks) = result.get_mut("content").and_then(Value::as_array_mut) {
            blocks.push(reply::text(&warning));
        }
        reply::annotate(result, "warning", warning);
    }
}

/// Of a built-in tool, only the entries that it drew on are recorded.
fn end_of(answer: Result<Answer, Failure>) -> (Value, CallEnd) {
    match answer {
        Ok(Answer { value, seqs }) => {
            (reply::structured(value), CallEnd::answered(Outcome::Success, json!({ "seqs": seqs })))
        }
        Err(failure) => (failure.result(), CallEnd::failed(Outcome::Error, &failure)),
    }
}

fn as_recorded_by_node(answer: Result<Answer, Failure>) -> Value {
    let answer = match answer {
        Ok(answer) => answer.value,
        Err(failure) => return failure.result(),
    };
    let mut result = reply::structured(&answer);
    for key in ["seq", "hash"] {
        if let Some(value) = answer.get(key) {
            reply::annotate(&mut result, key, value);
        }
    }
    result
}
