//! One client request that a server may talk back during: progress, logs and questions.
//!
//! In the older era a server asks its question in the middle of a call. In the newer it ends the
//! call with `input_required`, and the client calls again. Either kind of client meets either kind
//! of server here.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::{RoleServer, ServiceError};
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::typed::typed;
use crate::link::{CAPABILITIES_KEY, ClientLink, Relayed};
use crate::reply::Reply;
use crate::{Caller, Gateway, ids, trace};

const MAX_ROUNDS: usize = 10;
const RELAY_MESSAGES: usize = 256;
/// How long a call waits for a client of the newer era to come back with its answer.
const PARKED_FOR: Duration = Duration::from_secs(15 * 60);
const STATE_PREFIX: &str = "deedlog:";
const QUESTION_KEY: &str = "question";
const LOG_LEVEL_KEY: &str = "io.modelcontextprotocol/logLevel";

type Answer = oneshot::Sender<Result<ClientResult, ErrorData>>;

/// A request under way upstream.
struct UpstreamRequest {
    task: JoinHandle<Reply>,
    relayed: mpsc::Receiver<Relayed>,
    cancel: CancellationToken,
}

/// Calls that wait for an answer, by principal and `requestState`.
#[derive(Default)]
pub(super) struct ParkedCalls(Mutex<HashMap<(String, String), (UpstreamRequest, Answer)>>);

pub(super) struct Exchange<'a> {
    pub(super) gateway: Arc<Gateway>,
    pub(super) caller: Caller,
    pub(super) context: &'a RequestContext<RoleServer>,
    pub(super) parked: &'a Arc<ParkedCalls>,
    /// Whether servers may put questions to this client.
    pub(super) passes_through: bool,
    pub(super) input_responses: Option<InputResponses>,
    pub(super) request_state: Option<String>,
}

pub(super) fn is_modern(context: &RequestContext<RoleServer>) -> bool {
    context.protocol_version().is_some_and(|version| !version.has_initialize())
}

impl Exchange<'_> {
    /// `send` makes one round upstream. Each round of a tool call passes the pipeline, and is recorded.
    pub(super) async fn run<F>(
        mut self,
        send: impl Fn(Arc<Gateway>, Caller, ClientLink) -> F,
    ) -> Reply
    where
        F: Future<Output = Reply> + Send + 'static,
    {
        if let Some(state) = self.request_state.take_if(|state| state.starts_with(STATE_PREFIX)) {
            let request = self.resume(state)?;
            return self.attend(request).await;
        }
        for _ in 0..MAX_ROUNDS {
            let (relay, relayed) = mpsc::channel(RELAY_MESSAGES);
            let link = self.link(relay);
            let cancel = link.cancel.clone();
            let task = tokio::spawn(send(Arc::clone(&self.gateway), self.caller.clone(), link));
            let result = self.attend(UpstreamRequest { task, relayed, cancel }).await?;
            if result["resultType"] != "input_required" || is_modern(self.context) {
                return Ok(result);
            }
            let mut answers = InputResponses::new();
            for (key, question) in result["inputRequests"].as_object().into_iter().flatten() {
                answers.insert(key.clone(), json!(self.ask(typed(question)?).await?));
            }
            self.input_responses = Some(answers);
            self.request_state = result["requestState"].as_str().map(str::to_owned);
        }
        Err(ErrorData::internal_error(
            format!("the server still asks for input after {MAX_ROUNDS} rounds"),
            None,
        ))
    }

    fn link(&mut self, relay: mpsc::Sender<Relayed>) -> ClientLink {
        let Value::Object(mut meta) = json!(self.context.meta) else {
            unreachable!("_meta is an object")
        };
        meta.retain(|key, _| {
            key == LOG_LEVEL_KEY
                || key != "progressToken"
                    && !trace::NAMES.contains(&key.as_str())
                    && !key.starts_with("io.modelcontextprotocol/")
        });
        let mut capabilities = json!(self.context.client_capabilities().unwrap_or_default());
        if let Some(all) = capabilities.as_object_mut() {
            all.retain(|name, _| self.passes_on(name));
        }
        meta.insert(CAPABILITIES_KEY.into(), capabilities);
        if self.passes_through && !is_modern(self.context) {
            meta.insert(LOG_LEVEL_KEY.into(), "info".into());
        }
        let input_responses = self.input_responses.take();
        let request_state = self.request_state.take();
        ClientLink {
            relay: Some(relay),
            meta,
            input_responses,
            request_state,
            ..self.caller.link()
        }
    }

    /// Relays until the request ends, or until it must wait for a client of the newer era.
    async fn attend(&self, mut request: UpstreamRequest) -> Reply {
        // rmcp may drop this future where it would otherwise cancel it.
        let cancel = request.cancel.clone().drop_guard();
        loop {
            tokio::select! {
                biased;
                Some(relayed) = request.relayed.recv() => match relayed {
                    Relayed::Notification(notification) => self.notify(notification).await,
                    Relayed::Request(question, answer) if !self.can_answer(&question) => {
                        let _ = answer.send(Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "the client cannot answer this", None)));
                    }
                    Relayed::Approval(..) if !self.can_fill_in_forms() => {}
                    Relayed::Request(question, answer) | Relayed::Approval(question, answer) if is_modern(self.context) => {
                        cancel.disarm();
                        return Ok(self.park(request, &question, answer));
                    }
                    Relayed::Request(question, mut answer) | Relayed::Approval(question, mut answer) => tokio::select! {
                        answered = self.ask(question) => drop(answer.send(answered)),
                        ended = &mut request.task => return finished(ended),
                        () = answer.closed() => {}
                        () = self.context.ct.cancelled() => {}
                    },
                },
                ended = &mut request.task => return finished(ended),
                () = self.context.ct.cancelled(), if !request.cancel.is_cancelled() => request.cancel.cancel(),
            }
        }
    }

    async fn notify(&self, mut notification: ServerNotification) {
        match (&mut notification, self.context.meta.get_progress_token()) {
            (ServerNotification::ProgressNotification(progress), Some(token)) => {
                progress.params.progress_token = token
            }
            (ServerNotification::ProgressNotification(_), None) => return,
            (ServerNotification::LoggingMessageNotification(_), _)
                if is_modern(self.context) && self.context.meta.get(LOG_LEVEL_KEY).is_none() =>
            {
                return;
            }
            _ if !self.passes_through => return,
            _ => {}
        }
        let _ = self.context.peer.send_notification(notification).await;
    }

    fn can_answer(&self, question: &ServerRequest) -> bool {
        let capability = question.method().split('/').next().unwrap_or_default();
        self.passes_on(capability)
            && json!(self.context.client_capabilities()).get(capability).is_some()
    }

    fn passes_on(&self, capability: &str) -> bool {
        capability == "roots"
            || self.passes_through && ["elicitation", "sampling"].contains(&capability)
    }

    /// A client that names no mode of elicitation has forms alone.
    fn can_fill_in_forms(&self) -> bool {
        let modes = json!(self.context.client_capabilities())["elicitation"].take();
        modes.is_object() && (modes.get("form").is_some() || modes.get("url").is_none())
    }

    async fn ask(&self, question: ServerRequest) -> Result<ClientResult, ErrorData> {
        self.context.peer.send_request(question).await.map_err(|error| match error {
            ServiceError::McpError(error) => error,
            other => ErrorData::internal_error(other.to_string(), None),
        })
    }

    fn park(&self, request: UpstreamRequest, question: &ServerRequest, answer: Answer) -> Value {
        let key = (self.caller.principal.name.clone(), format!("{STATE_PREFIX}{}", ids::new_id()));
        let result = json!({ "resultType": "input_required", "inputRequests": { QUESTION_KEY: question }, "requestState": key.1 });
        self.parked.0.lock().insert(key.clone(), (request, answer));
        let parked = Arc::clone(self.parked);
        tokio::spawn(async move {
            tokio::time::sleep(PARKED_FOR).await;
            parked.0.lock().remove(&key).inspect(|(request, _)| request.cancel.cancel());
        });
        result
    }

    fn resume(&mut self, state: String) -> Result<UpstreamRequest, ErrorData> {
        let response =
            self.input_responses.take().and_then(|mut responses| responses.remove(QUESTION_KEY));
        let response = response.ok_or_else(|| {
            ErrorData::invalid_params("inputResponses lacks the answer that was asked for", None)
        })?;
        let parked = self.parked.0.lock().remove(&(self.caller.principal.name.clone(), state));
        let (request, answer) = parked.ok_or_else(|| {
            ErrorData::invalid_params("this requestState is unknown, or has expired", None)
        })?;
        let _ = answer.send(Ok(ClientResult::CustomResult(CustomResult(response))));
        Ok(request)
    }
}

fn finished(ended: Result<Reply, tokio::task::JoinError>) -> Reply {
    ended.unwrap_or_else(|error| Err(ErrorData::internal_error(error.to_string(), None)))
}
