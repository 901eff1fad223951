//! Routes what a server says during a call to the client that made the call.

use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::transport::Transport;
use rmcp::{RoleClient, Service};
use tokio::sync::{Notify, broadcast, mpsc, oneshot};

/// What a server says to a call's client, or asks of it.
pub(crate) enum Relayed {
    Notification(ServerNotification),
    Request(ServerRequest, oneshot::Sender<Result<ClientResult, ErrorData>>),
    /// The gateway's own question, which reaches the client on every surface.
    Approval(ServerRequest, oneshot::Sender<Result<ClientResult, ErrorData>>),
}

/// The way back to a request's client. It travels in the request's extensions.
#[derive(Clone)]
pub(super) struct Route {
    pub(super) principal: String,
    pub(super) relay: mpsc::Sender<Relayed>,
}

struct Open {
    id: RequestId,
    progress_token: Option<ProgressToken>,
    route: Route,
}

/// One connection's open requests.
pub(super) struct Calls {
    server: String,
    open: Mutex<Vec<Open>>,
    notices: broadcast::Sender<(String, ServerNotification)>,
    pub(super) tools_changed: Notify,
}

impl Calls {
    pub(super) fn new(
        server: &str,
        notices: &broadcast::Sender<(String, ServerNotification)>,
    ) -> Arc<Self> {
        Arc::new(Self {
            server: server.to_owned(),
            open: Mutex::default(),
            notices: notices.clone(),
            tools_changed: Notify::new(),
        })
    }

    pub(super) fn close(&self, id: &RequestId) {
        self.open.lock().retain(|open| open.id != *id);
    }

    /// Over stdio nothing says which call a log line or a question belongs to. It goes to the
    /// latest, unless calls of different principals are open: then it could reach the wrong one.
    fn sole_client(&self) -> Option<mpsc::Sender<Relayed>> {
        let open = self.open.lock();
        let latest = &open.last()?.route;
        open.iter()
            .all(|other| other.route.principal == latest.principal)
            .then(|| latest.relay.clone())
    }

    pub(super) fn notice(&self, notification: ServerNotification) {
        let relay = match &notification {
            ServerNotification::ToolListChangedNotification(_) => {
                return self.tools_changed.notify_one();
            }
            ServerNotification::ProgressNotification(progress) => {
                let is_its = |open: &&Open| {
                    open.progress_token.as_ref() == Some(&progress.params.progress_token)
                };
                self.open.lock().iter().find(is_its).map(|open| open.route.relay.clone())
            }
            ServerNotification::ResourceUpdatedNotification(_)
            | ServerNotification::ResourceListChangedNotification(_)
            | ServerNotification::PromptListChangedNotification(_) => {
                return drop(self.notices.send((self.server.clone(), notification)));
            }
            _ => self.sole_client(),
        };
        // A client that lags misses progress and log lines, and holds up nobody.
        if let Some(relay) = relay {
            let _ = relay.try_send(Relayed::Notification(notification));
        }
    }
}

/// Takes notifications off the transport itself, since rmcp's handlers would lose their order.
pub(super) struct Tap<T> {
    pub(super) transport: T,
    pub(super) calls: Arc<Calls>,
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for Tap<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        if let JsonRpcMessage::Request(JsonRpcRequest { id, request, .. }) = &message
            && let Some(route) = request.extensions().get::<Route>()
        {
            let progress_token = request.get_meta().get_progress_token();
            self.calls.open.lock().push(Open {
                id: id.clone(),
                progress_token,
                route: route.clone(),
            });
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
                other => return Some(other),
            }
        }
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.transport.close().await
    }
}

/// The gateway as a server's client.
pub(super) struct Answerer {
    pub(super) info: InitializeRequestParams,
    pub(super) calls: Arc<Calls>,
}

impl Service<RoleClient> for Answerer {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        if matches!(request, ServerRequest::PingRequest(_)) {
            return Ok(ClientResult::empty(()));
        }
        let nobody = || {
            ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "no single client is there to ask", None)
        };
        let (answer, answered) = oneshot::channel();
        self.calls
            .sole_client()
            .ok_or_else(nobody)?
            .send(Relayed::Request(request, answer))
            .await
            .map_err(|_| nobody())?;
        answered.await.map_err(|_| nobody())?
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
