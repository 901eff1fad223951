//! One connection to a server, in either protocol era. A request is sent once, and never again.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::*;
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, PeerRequestOptions,
    RunningService,
};
use rmcp::transport::Transport;
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::http::OwnHeaders;
use super::observed::{Calls, ObservedTransport, UpstreamClient};
use super::open_calls::Route;
use crate::Trace;
use crate::http_client::root_cause;
use crate::link::ClientLink;
use crate::message::JsonObject;

const MAX_PAGES: usize = 1000;
const LIST_TIMEOUT: Duration = Duration::from_secs(60);
/// Keys of `_meta` that belong to one hop, in the newer era.
const PROTOCOL_META: &str = "io.modelcontextprotocol/";

pub(super) type Running = RunningService<RoleClient, UpstreamClient>;

pub(super) enum ConnectError<F = String> {
    /// The server answered, but not to this way of opening.
    Refused(String),
    Failed(F),
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum CallError {
    #[error("{}", .0.message)]
    Refused(ErrorData),
    #[error("it gave no answer within {} ms", .0.as_millis())]
    Timeout(Duration),
    #[error("the call was cancelled")]
    Cancelled,
    #[error("its result is over the limit of 16 MiB")]
    TooLarge,
    #[error("the request did not reach it: {0}")]
    NotDelivered(String),
    #[error("{0}")]
    NotSignedIn(String),
    #[error("its reply was lost: {0}")]
    Lost(String),
}

/// Gives a request up when its wait ends, unless it was closed by then.
struct Waiting<'a> {
    calls: &'a Calls,
    id: RequestId,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.calls.open.lock().give_up(&self.id);
    }
}

pub(crate) struct Session {
    peer: Peer<RoleClient>,
    calls: Arc<Calls>,
    capabilities: Value,
    /// Whether it speaks 2026-07-28 or later.
    is_modern: bool,
    broken: CancellationToken,
}

impl Session {
    pub(super) async fn open(
        transport: impl Transport<RoleClient> + 'static,
        lifecycle: ClientLifecycleMode,
        calls: Arc<Calls>,
        passes_through: bool,
    ) -> Result<(Arc<Self>, Running), ConnectError> {
        // Never roots: the filesystem server would take them in place of the folders that it was given.
        let capabilities = if passes_through {
            json!({ "elicitation": { "form": {}, "url": {} }, "sampling": {} })
        } else {
            json!({})
        };
        let info = json!({
            "protocolVersion": ProtocolVersion::V_2025_11_25,
            "capabilities": capabilities,
            "clientInfo": { "name": "deedlog", "version": env!("CARGO_PKG_VERSION") },
        });
        let client = UpstreamClient {
            info: serde_json::from_value(info).expect("it is an initialize request"),
            calls: Arc::clone(&calls),
        };
        let running = client
            .serve_with_lifecycle(
                ObservedTransport { transport, calls: Arc::clone(&calls) },
                lifecycle,
            )
            .await
            .map_err(|error| match error {
                ClientInitializeError::ConnectionClosed(_) => {
                    ConnectError::Failed("it closed the connection".into())
                }
                ClientInitializeError::TransportError { error, .. } if is_pipe(&*error.error) => {
                    ConnectError::Failed(error.error.to_string())
                }
                ClientInitializeError::TransportError { error, .. } => {
                    ConnectError::Refused(root_cause(&*error.error))
                }
                other => ConnectError::Refused(other.to_string()),
            })?;
        let info = running
            .peer_info()
            .ok_or_else(|| ConnectError::Failed("it did not describe itself".into()))?;
        let session = Self {
            peer: running.peer().clone(),
            calls,
            capabilities: json!(info.capabilities),
            is_modern: !info.protocol_version.has_initialize(),
            broken: CancellationToken::new(),
        };
        Ok((Arc::new(session), running))
    }

    pub(super) fn is_closed(&self) -> bool {
        self.broken.is_cancelled() || self.peer.is_transport_closed()
    }

    /// Fires once a request has found the connection dead.
    pub(super) async fn broken(&self) {
        self.broken.cancelled().await;
    }

    pub(super) async fn tools_changed(&self) {
        self.calls.tools_changed.notified().await;
    }

    pub(crate) fn offers(&self, capability: &str) -> bool {
        self.capabilities.get(capability).is_some()
    }

    pub(crate) fn is_modern(&self) -> bool {
        self.is_modern
    }

    /// In the newer era a server tells of changes only to those who ask. Never returns.
    pub(super) async fn listen(&self) -> String {
        let changes = |capability: &str| self.capabilities[capability]["listChanged"] == true;
        if self.is_modern && ["tools", "prompts", "resources"].into_iter().any(changes) {
            let filter = json!({ "toolsListChanged": true, "promptsListChanged": true, "resourcesListChanged": true });
            while !self.is_closed() {
                // The list may have changed while nobody listened.
                self.hold_subscription(filter.clone(), || self.calls.tools_changed.notify_one())
                    .await;
                tokio::time::sleep(Duration::from_secs(5)).await;
                self.calls.tools_changed.notify_one();
            }
        }
        std::future::pending().await
    }

    /// Holds a `subscriptions/listen` open until the server ends it. The observed transport takes its notifications.
    pub(crate) async fn hold_subscription(&self, filter: Value, on_open: impl FnOnce()) {
        let filter = serde_json::from_value(filter).expect("it is a subscription filter");
        if let Ok(mut subscription) = self.peer.listen(filter).await {
            on_open();
            while let Ok(Some(_)) = subscription.next().await {}
        }
    }

    /// Every item of a paged list, such as `tools/list`. Empty where the server has no such things.
    pub(crate) async fn list(&self, method: &str, key: &str) -> Result<Vec<Value>, CallError> {
        let mut items = Vec::new();
        let mut params = json!({});
        for _ in 0..MAX_PAGES {
            let mut page =
                match self.request(method, params, &ClientLink::default(), LIST_TIMEOUT).await {
                    Err(CallError::Refused(error)) if error.code == ErrorCode::METHOD_NOT_FOUND => {
                        return Ok(items);
                    }
                    page => page?,
                };
            items.extend(
                page.get_mut(key)
                    .and_then(Value::as_array_mut)
                    .map(std::mem::take)
                    .unwrap_or_default(),
            );
            match page["nextCursor"].as_str().filter(|cursor| !cursor.is_empty()) {
                Some(cursor) => params = json!({ "cursor": cursor }),
                None => return Ok(items),
            }
        }
        Err(CallError::Lost(format!("its list has over {MAX_PAGES} pages")))
    }

    /// Sends a request, and gives its result, which is a JSON object.
    pub(crate) async fn request(
        &self,
        method: &str,
        mut params: Value,
        link: &ClientLink,
        timeout: Duration,
    ) -> Result<Value, CallError> {
        if let Some(responses) = link.input_responses.as_ref().filter(|_| self.is_modern) {
            params["inputResponses"] = json!(responses);
        }
        if let Some(state) = link.request_state.as_ref().filter(|_| self.is_modern) {
            params["requestState"] = json!(state);
        }
        let mut request = match method {
            // Typed, since rmcp's HTTP client learns from these which arguments to repeat in headers.
            "tools/list" => ClientRequest::ListToolsRequest(ListToolsRequest::with_param(
                serde_json::from_value(params).unwrap_or_default(),
            )),
            _ => ClientRequest::CustomRequest(CustomRequest::new(method, Some(params))),
        };
        // The gateway's own requests, such as for a list, are made for nobody.
        if !link.principal.is_empty() {
            let route = Route { principal: link.principal.clone(), relay: link.relay.clone() };
            request.extensions_mut().insert(route);
        }
        let trace = || link.trace.iter().flat_map(Trace::fields);
        request.extensions_mut().insert(OwnHeaders(trace().chain(link.header.clone()).collect()));
        let passes_on = |key: &str| self.is_modern || !key.starts_with(PROTOCOL_META);
        let meta: JsonObject = link
            .meta
            .iter()
            .filter(|(key, _)| passes_on(key))
            .map(|(key, value)| (key.clone(), value.clone()))
            .chain(trace().map(|(key, value)| (key, Value::String(value))))
            .collect();
        let options = PeerRequestOptions::no_options().with_meta(meta.into());
        let mut handle = self
            .peer
            .send_cancellable_request(request, options)
            .await
            .map_err(|error| self.failure(error))?;
        let waiting = Waiting { calls: &self.calls, id: handle.id.clone() };
        let answer = tokio::select! {
            answer = &mut handle.rx => answer.unwrap_or(Err(ServiceError::TransportClosed)).map_err(|error| self.failure(error)),
            () = tokio::time::sleep(timeout) => Err(CallError::Timeout(timeout)),
            () = link.cancel.cancelled() => Err(CallError::Cancelled),
        };
        if let Err(given_up @ (CallError::Timeout(_) | CallError::Cancelled)) = &answer {
            tokio::spawn(handle.cancel(Some(given_up.to_string())));
        } else {
            self.calls.open.lock().close(&waiting.id);
        }
        let result = match answer? {
            ServerResult::CustomResult(CustomResult(result)) => result,
            typed => Some(json!(typed))
                .filter(|result| result.to_string().len() <= crate::MAX_MESSAGE_BYTES)
                .ok_or(CallError::TooLarge)?,
        };
        if result.is_object() {
            Ok(result)
        } else {
            Err(CallError::Lost("it is not a JSON object".into()))
        }
    }

    fn failure(&self, error: ServiceError) -> CallError {
        let cause = match error {
            ServiceError::McpError(error) => return CallError::Refused(error),
            ServiceError::ResponseTooLarge { .. } => return CallError::TooLarge,
            ServiceError::TransportSend(error) if super::http::is_too_large(&*error.error) => {
                return CallError::TooLarge;
            }
            ServiceError::TransportSend(error) if super::http::is_not_signed_in(&*error.error) => {
                return CallError::NotSignedIn(root_cause(&*error.error));
            }
            ServiceError::TransportSend(error) if super::http::was_not_delivered(&*error.error) => {
                self.broken.cancel();
                return CallError::NotDelivered(root_cause(&*error.error));
            }
            ServiceError::TransportSend(error) => root_cause(&*error.error),
            ServiceError::TransportClosed => "the connection closed".into(),
            other => return CallError::Lost(other.to_string()),
        };
        self.broken.cancel();
        CallError::Lost(cause)
    }
}

fn is_pipe(error: &(dyn std::error::Error + 'static)) -> bool {
    error.is::<std::io::Error>()
}
