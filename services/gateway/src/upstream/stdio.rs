//! MCP over a child's pipes. Results stay JSON: rmcp's types would drop the fields they do not know.

use std::collections::HashSet;
use std::io;

use rmcp::RoleClient;
use rmcp::model::*;
use rmcp::service::ServiceRole;
use rmcp::transport::async_rw::AsyncRwTransport;
use serde_json::Value;
use tokio::process::{ChildStdin, ChildStdout};

use super::paced::PacedTransport;

/// A client, but for the type of the results that it receives.
#[derive(Debug, Clone, Copy)]
struct Untyped;

impl ServiceRole for Untyped {
    type Req = ClientRequest;
    type Resp = ClientResult;
    type Not = ClientNotification;
    type PeerReq = ServerRequest;
    type PeerResp = Value;
    type PeerNot = ServerNotification;
    type Info = ();
    type PeerInfo = ();
    type InitializeError = ();
    const IS_CLIENT: bool = true;
}

pub(super) struct Transport {
    lines: AsyncRwTransport<Untyped, ChildStdout, ChildStdin>,
    /// The requests whose results rmcp itself reads.
    typed: HashSet<String>,
}

impl Transport {
    pub(super) fn new((output, input): (ChildStdout, ChildStdin)) -> PacedTransport<Self> {
        PacedTransport::new(Self {
            lines: AsyncRwTransport::new(output, input)
                .with_max_line_length(crate::MAX_MESSAGE_BYTES),
            typed: HashSet::new(),
        })
    }
}

impl rmcp::transport::Transport<RoleClient> for Transport {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        use ClientRequest::{DiscoverRequest, InitializeRequest, SubscriptionsListenRequest};
        if let JsonRpcMessage::Request(JsonRpcRequest {
            id,
            request: InitializeRequest(_) | DiscoverRequest(_) | SubscriptionsListenRequest(_),
            ..
        }) = &message
        {
            self.typed.insert(id.to_string());
        }
        self.lines.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        Some(match self.lines.receive().await? {
            JsonRpcMessage::Request(request) => JsonRpcMessage::Request(request),
            JsonRpcMessage::Notification(notification) => {
                JsonRpcMessage::Notification(notification)
            }
            JsonRpcMessage::Error(error) => JsonRpcMessage::Error(error),
            JsonRpcMessage::Response(JsonRpcResponse { id, result, .. }) => {
                let typed = self
                    .typed
                    .remove(&id.to_string())
                    .then(|| serde_json::from_str(&result.to_string()).ok());
                JsonRpcMessage::response(
                    typed.flatten().unwrap_or(ServerResult::CustomResult(CustomResult(result))),
                    id,
                )
            }
        })
    }

    async fn close(&mut self) -> io::Result<()> {
        self.lines.close().await
    }
}
