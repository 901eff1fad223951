//! The way back to the client that a request is made for.

use rmcp::model::*;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use crate::Trace;
use crate::message::JsonObject;

/// Where a request of the newer era says what its client can do.
pub(crate) const CAPABILITIES_KEY: &str = "io.modelcontextprotocol/clientCapabilities";

/// What ties a request to the client that it is made for.
#[derive(Clone, Default)]
pub(crate) struct ClientLink {
    pub(crate) principal: String,
    pub(crate) cancel: CancellationToken,
    /// Fires once nobody waits for the answer. That ends a wait or a query, and no call of a server.
    pub(crate) caller_gone: CancellationToken,
    pub(crate) relay: Option<mpsc::Sender<Relayed>>,
    /// The client's `_meta`, to be passed on.
    pub(crate) meta: JsonObject,
    /// The client's answers to an earlier `input_required`, and the state that came with that.
    pub(crate) input_responses: Option<InputResponses>,
    pub(crate) request_state: Option<String>,
    /// An HTTP header for this request alone.
    pub(crate) header: Option<(String, String)>,
    pub(crate) trace: Option<Trace>,
}

impl ClientLink {
    /// Returns once the client has cancelled the request, or has gone.
    pub(crate) async fn given_up(&self) {
        self.cancel.run_until_cancelled(self.caller_gone.cancelled()).await;
    }
}

/// What a server says to a call's client, or asks of it.
pub(crate) enum Relayed {
    Notification(ServerNotification),
    Request(ServerRequest, oneshot::Sender<Result<ClientResult, ErrorData>>),
    /// The gateway's own question, which reaches the client on every surface.
    Approval(ServerRequest, oneshot::Sender<Result<ClientResult, ErrorData>>),
}
