//! One connection to a server, in either protocol era. It sends a request once.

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
use tokio::sync::Notify;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::CallError;
use super::http::{OwnHeaders, unpacked};
use super::observed::{Calls, ObservedTransport, UpstreamClient};
use super::open_calls::Route;
use super::roots::Offer;
use crate::Trace;
use crate::http_client::root_cause;
use crate::link::{CAPABILITIES_KEY, ClientLink};
use crate::message::JsonObject;

/// Keys of `_meta` that belong to one hop, in the newer era.
const PROTOCOL_META: &str = "io.modelcontextprotocol/";

pub(super) type Running = RunningService<RoleClient, UpstreamClient>;

pub(super) enum ConnectError<F = String> {
    /// The server answered, but not to this way of opening.
    Refused(String),
    Failed(F),
}

/// How long a request may take.
#[derive(Clone, Copy)]
pub(crate) struct Timeout {
    /// With no progress from the server.
    pub(crate) silent: Duration,
    pub(crate) in_all: Duration,
}

impl Timeout {
    pub(crate) fn fixed(wait: Duration) -> Self {
        Self { silent: wait, in_all: wait }
    }

    /// Gives the limit that was met.
    async fn run_out(self, progress: &Notify) -> Duration {
        let silence = async { while timeout(self.silent, progress.notified()).await.is_ok() {} };
        timeout(self.in_all, silence).await.map_or(self.in_all, |()| self.silent)
    }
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
    /// Whether each reply comes its own way, so that the loss of one says nothing of the others.
    has_own_streams: bool,
    pub(super) instructions: Option<Arc<str>>,
    broken: CancellationToken,
    expired: CancellationToken,
    /// Fires once nobody has it any more.
    pub(super) dropped: CancellationToken,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.dropped.cancel();
    }
}

impl Session {
    pub(super) async fn open(
        transport: impl Transport<RoleClient> + 'static,
        has_own_streams: bool,
        lifecycle: ClientLifecycleMode,
        calls: Arc<Calls>,
        passes_through: bool,
    ) -> Result<(Arc<Self>, Running), ConnectError> {
        let mut capabilities = if passes_through {
            json!({ "elicitation": { "form": {}, "url": {} }, "sampling": {} })
        } else {
            json!({})
        };
        if calls.roots.as_ref().is_some_and(|it| it.roots.offer() != Offer::Absent) {
            capabilities["roots"] = json!({ "listChanged": true });
        }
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
            has_own_streams,
            capabilities: json!(info.capabilities),
            is_modern: !info.protocol_version.has_initialize(),
            instructions: info
                .instructions
                .as_deref()
                .filter(|text| !text.is_empty())
                .map(Arc::from),
            broken: CancellationToken::new(),
            expired: CancellationToken::new(),
            dropped: CancellationToken::new(),
        };
        Ok((Arc::new(session), running))
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.broken.is_cancelled() || self.expired.is_cancelled() || self.peer.is_transport_closed()
    }

    /// Fires once a request has found the connection dead.
    pub(super) async fn broken(&self) {
        self.broken.cancelled().await;
    }

    /// Fires once the server has forgotten it.
    pub(super) async fn expired(&self) {
        self.expired.cancelled().await;
    }

    pub(crate) fn has_asked_for_roots(&self) -> bool {
        self.calls.roots.as_ref().is_some_and(|roots| roots.has_asked())
    }

    /// Tells the server of each change to its client's roots. Never returns.
    pub(super) async fn follow_roots(&self) -> String {
        while let Some(roots) = &self.calls.roots {
            roots.outdated().await;
            let changed = ClientNotification::RootsListChangedNotification(Default::default());
            let _ = self.peer.send_notification(changed).await;
        }
        std::future::pending().await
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

    /// Sends a request, and gives its result, which is a JSON object.
    pub(crate) async fn request(
        &self,
        method: &str,
        mut params: Value,
        link: &ClientLink,
        timeout: Timeout,
    ) -> Result<Value, CallError> {
        let is_for_client = !link.principal.is_empty();
        if let Some(roots) = self.calls.roots.as_ref().filter(|_| is_for_client) {
            roots.taken_up().await;
        }
        if let Some(responses) = link.input_responses.as_ref().filter(|_| self.is_modern) {
            params["inputResponses"] = json!(responses);
        }
        if let Some(state) = link.request_state.as_ref().filter(|_| self.is_modern) {
            params["requestState"] = json!(state);
        }
        let mut request = match method {
            // Typed, since rmcp's HTTP client learns from these which arguments to repeat in headers.
            "tools/list" if self.is_modern => ClientRequest::ListToolsRequest(
                ListToolsRequest::with_param(serde_json::from_value(params).unwrap_or_default()),
            ),
            _ => ClientRequest::CustomRequest(CustomRequest::new(method, Some(params))),
        };
        let progress = Arc::new(Notify::new());
        // The gateway's own requests, such as for a list, are made for nobody.
        if is_for_client {
            let route = Route {
                principal: link.principal.clone(),
                relay: link.relay.clone(),
                progress: Arc::clone(&progress),
            };
            request.extensions_mut().insert(route);
        }
        let trace = || link.trace.iter().flat_map(Trace::fields);
        request.extensions_mut().insert(OwnHeaders(trace().chain(link.header.clone()).collect()));
        let passes_on = |key: &str| self.is_modern || !key.starts_with(PROTOCOL_META);
        let mut meta: JsonObject = link
            .meta
            .iter()
            .filter(|(key, _)| passes_on(key))
            .map(|(key, value)| (key.clone(), value.clone()))
            .chain(trace().map(|(key, value)| (key, Value::String(value))))
            .collect();
        if let Some(Value::Object(offered)) = meta.get_mut(CAPABILITIES_KEY) {
            offered.retain(|name, _| name != "roots" || self.calls.roots.is_some());
        }
        let options = PeerRequestOptions::no_options().with_meta(meta.into());
        let mut handle = self
            .peer
            .send_cancellable_request(request, options)
            .await
            .map_err(|error| self.failure(error))?;
        let waiting = Waiting { calls: &self.calls, id: handle.id.clone() };
        let answer = tokio::select! {
            answer = &mut handle.rx => answer.unwrap_or(Err(ServiceError::TransportClosed)).map_err(|error| self.failure(error)),
            limit = timeout.run_out(&progress) => Err(CallError::Timeout(limit)),
            () = link.cancel.cancelled() => Err(CallError::Cancelled),
        };
        if let Err(given_up @ (CallError::Timeout(_) | CallError::Cancelled)) = &answer {
            tokio::spawn(handle.cancel(Some(given_up.to_string())));
        } else {
            self.calls.open.lock().close(&waiting.id);
        }
        let result = match answer? {
            ServerResult::CustomResult(CustomResult(result)) => unpacked(result),
            typed => json!(typed),
        };
        if result.is_object() {
            Ok(result)
        } else {
            Err(CallError::Unreadable("it is not a JSON object".into()))
        }
    }

    fn failure(&self, error: ServiceError) -> CallError {
        let error = CallError::from(error);
        match error {
            CallError::Expired => self.expired.cancel(),
            CallError::Lost(_) if self.has_own_streams => self.check_alive(),
            CallError::NotDelivered(_) | CallError::Lost(_) => self.broken.cancel(),
            _ => {}
        }
        error
    }

    /// Any answer will do, an error too.
    fn check_alive(&self) {
        let peer = self.peer.clone();
        let broken = self.broken.clone();
        tokio::spawn(self.dropped.clone().run_until_cancelled_owned(async move {
            let answer = peer.send_request(ClientRequest::PingRequest(Default::default())).await;
            if let Err(CallError::NotDelivered(_) | CallError::Lost(_)) =
                answer.map_err(CallError::from)
            {
                broken.cancel();
            }
        }));
    }
}

fn is_pipe(error: &(dyn std::error::Error + 'static)) -> bool {
    error.is::<std::io::Error>()
}
