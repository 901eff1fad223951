//! Routes what a server says during a call to the client that made the call.

use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::transport::Transport;
use rmcp::{RoleClient, Service};
use serde_json::json;
use tokio::sync::{Notify, broadcast, oneshot};

use super::open_calls::{OpenCalls, Route};
use super::roots::{self, Offer, ServerRoots};
use crate::link::Relayed;

/// One connection's open requests.
pub(super) struct Calls {
    server: String,
    pub(super) open: Mutex<OpenCalls>,
    notices: broadcast::Sender<(String, ServerNotification)>,
    pub(super) tools_changed: Notify,
    /// None for a server that is not given any.
    pub(super) roots: Option<ServerRoots>,
}

impl Calls {
    pub(super) fn new(
        server: &str,
        notices: &broadcast::Sender<(String, ServerNotification)>,
        roots: Option<ServerRoots>,
    ) -> Arc<Self> {
        Arc::new(Self {
            server: server.to_owned(),
            open: Mutex::default(),
            notices: notices.clone(),
            tools_changed: Notify::new(),
            roots,
        })
    }

    pub(super) fn notice(&self, notification: ServerNotification) {
        let relay = match &notification {
            ServerNotification::ToolListChangedNotification(_) => {
                return self.tools_changed.notify_one();
            }
            ServerNotification::ProgressNotification(progress) => {
                self.open.lock().note_progress(&progress.params.progress_token)
            }
            ServerNotification::ResourceUpdatedNotification(_)
            | ServerNotification::ResourceListChangedNotification(_)
            | ServerNotification::PromptListChangedNotification(_) => {
                return drop(self.notices.send((self.server.clone(), notification)));
            }
            _ => self.open.lock().client_for_log_line(),
        };
        // A client that lags misses progress and log lines, and holds up nobody.
        if let Some(relay) = relay {
            let _ = relay.try_send(Relayed::Notification(notification));
        }
    }
}

/// Takes notifications off the transport itself, since rmcp's handlers would lose their order.
pub(super) struct ObservedTransport<T> {
    pub(super) transport: T,
    pub(super) calls: Arc<Calls>,
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for ObservedTransport<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let JsonRpcMessage::Request(JsonRpcRequest { id, request, .. }) = &message
            && let Some(route) = request.extensions().get::<Route>()
        {
            let progress_token = request.get_meta().get_progress_token();
            self.calls.open.lock().open(id.clone(), progress_token, route.clone());
        }
        self.transport.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        use ServerNotification::{CancelledNotification, SubscriptionsAcknowledgedNotification};
        loop {
            match self.transport.receive().await? {
                JsonRpcMessage::Notification(JsonRpcNotification { notification, .. })
                    if !matches!(
                        notification,
                        CancelledNotification(_) | SubscriptionsAcknowledgedNotification(_)
                    ) =>
                {
                    self.calls.notice(notification);
                }
                other => {
                    let answered = match &other {
                        JsonRpcMessage::Response(response) => Some(&response.id),
                        JsonRpcMessage::Error(error) => error.id.as_ref(),
                        _ => None,
                    };
                    if let Some(id) = answered {
                        self.calls.open.lock().close(id);
                    }
                    return Some(other);
                }
            }
        }
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.transport.close().await
    }
}

/// The gateway as a server's client.
pub(super) struct UpstreamClient {
    pub(super) info: InitializeRequestParams,
    pub(super) calls: Arc<Calls>,
}

impl UpstreamClient {
    async fn ask(&self, question: ServerRequest) -> Result<ClientResult, ErrorData> {
        let (answer, answered) = oneshot::channel();
        let client = self.calls.open.lock().client_for_question().ok_or_else(nobody)?;
        client.send(Relayed::Request(question, answer)).await.map_err(|_| nobody())?;
        answered.await.map_err(|_| nobody())?
    }
}

fn nobody() -> ErrorData {
    ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "no single client is there to ask", None)
}

impl Service<RoleClient> for UpstreamClient {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        match (&request, &self.calls.roots) {
            (ServerRequest::PingRequest(_), _) => Ok(ClientResult::empty(())),
            (ServerRequest::ListRootsRequest(_), None) => Err(nobody()),
            (ServerRequest::ListRootsRequest(_), Some(own)) => {
                let listed = match own.roots.offer() {
                    Offer::PerCall => self.ask(request).await.map_or(roots::none(), |it| json!(it)),
                    Offer::Unasked => {
                        if let Ok(answer) = self.ask(request).await {
                            own.roots.take_answer(json!(answer));
                        }
                        own.answer().await
                    }
                    _ => own.answer().await,
                };
                Ok(ClientResult::CustomResult(CustomResult(listed)))
            }
            _ => self.ask(request).await,
        }
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> InitializeRequestParams {
        self.info.clone()
    }
}
