//! Keeps a server from sending faster than it is handled. rmcp alone reads all that comes, and
//! keeps a task and an answer for each request.

use std::sync::Arc;

use rmcp::RoleClient;
use rmcp::model::*;
use rmcp::transport::Transport;
use tokio::sync::watch;

use crate::footprint::footprint;

/// Each backlog is full at this size, which is 1,024 small messages.
const BACKLOG_BYTES: usize = 32 << 20;
/// What a message counts as at least, for its task.
const SMALL_BYTES: usize = 32 << 10;

/// A transport to a server.
pub(crate) struct PacedTransport<T> {
    transport: T,
    /// What is handled at once, and answers that the server has not taken. While this is full,
    /// nothing more is read from it.
    unanswered: Backlog,
    /// These can wait long for a person, and the results of other calls must still be read. So
    /// while this is full, more are refused.
    questions: Backlog,
    /// Large notifications on their way to clients. While this is full, more are dropped, as
    /// small ones are where a client's queue is full.
    notifications: Backlog,
}

#[derive(Default)]
struct Backlog(watch::Sender<usize>);

/// One message's part of a backlog, until it is dropped.
struct Entry {
    backlog: watch::Sender<usize>,
    bytes: usize,
}

impl Backlog {
    fn add(&self, bytes: usize) -> Arc<Entry> {
        let bytes = bytes.max(SMALL_BYTES);
        self.0.send_modify(|total| *total += bytes);
        Arc::new(Entry { backlog: self.0.clone(), bytes })
    }

    fn is_full(&self) -> bool {
        *self.0.borrow() >= BACKLOG_BYTES
    }

    async fn has_room(&self) {
        let _ = self.0.subscribe().wait_for(|total| *total < BACKLOG_BYTES).await;
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.backlog.send_modify(|total| *total -= self.bytes);
    }
}

impl<T: Transport<RoleClient>> PacedTransport<T> {
    pub(crate) fn new(transport: T) -> Self {
        Self {
            transport,
            unanswered: Backlog::default(),
            questions: Backlog::default(),
            notifications: Backlog::default(),
        }
    }

    /// Whether it is taken. Its entry goes in its extensions, which last until it is handled.
    fn take_request(&mut self, message: &mut JsonRpcRequest<ServerRequest>) -> bool {
        let backlog = match message.request {
            ServerRequest::PingRequest(_) => &self.unanswered,
            _ if self.questions.is_full() => {
                let problem = "too many of this server's requests wait for an answer; try again";
                let refusal = ErrorData::internal_error(problem, None);
                tokio::spawn(self.send(JsonRpcMessage::error(refusal, Some(message.id.clone()))));
                return false;
            }
            _ => &self.questions,
        };
        let entry = backlog.add(footprint(message));
        message.request.extensions_mut().insert(entry);
        true
    }

    fn take_notification(&self, notification: &mut ServerNotification) -> bool {
        use ServerNotification::*;
        let bytes = footprint(notification);
        let backlog = match notification {
            CancelledNotification(_) | SubscriptionsAcknowledgedNotification(_) => &self.unanswered,
            ToolListChangedNotification(_) => return true,
            _ if bytes <= SMALL_BYTES => return true,
            _ if self.notifications.is_full() => return false,
            _ => &self.notifications,
        };
        notification.extensions_mut().insert(backlog.add(bytes));
        true
    }
}

impl<T: Transport<RoleClient>> Transport<RoleClient> for PacedTransport<T> {
    type Error = T::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), T::Error>> + Send + 'static {
        let entry = match &message {
            // The result is a client's, and only the id is the server's to make large.
            JsonRpcMessage::Response(response) => {
                Some(self.unanswered.add(footprint(&response.id)))
            }
            JsonRpcMessage::Error(error) => Some(self.unanswered.add(footprint(error))),
            JsonRpcMessage::Request(_) | JsonRpcMessage::Notification(_) => None,
        };
        let sending = self.transport.send(message);
        async move {
            let sent = sending.await;
            drop(entry);
            sent
        }
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            // It also yields now and then, so a flood does not keep its thread from other work.
            self.unanswered.has_room().await;
            let mut message = self.transport.receive().await?;
            let is_taken = match &mut message {
                JsonRpcMessage::Request(request) => self.take_request(request),
                JsonRpcMessage::Notification(told) => {
                    self.take_notification(&mut told.notification)
                }
                JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) => true,
            };
            if is_taken {
                return Some(message);
            }
        }
    }

    async fn close(&mut self) -> Result<(), T::Error> {
        self.transport.close().await
    }
}
