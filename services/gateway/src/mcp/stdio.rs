//! The one client on standard input and output.

use std::io;
use std::sync::Arc;

use rmcp::model::*;
use rmcp::transport::Transport;
use rmcp::{RoleServer, ServiceExt};
use serde_json::json;
use tokio::io::AsyncRead;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::{Handler, Unreadable, unpack};
use crate::link::CAPABILITIES_KEY;
use crate::upstream::Offer;
use crate::wire::{LineReader, LineWriter};
use crate::{Caller, LiveGateway};

/// While so many unreadable messages are being recorded, no more is read.
const OPEN_REFUSALS: usize = 16;

/// Serves until the input closes or `stop` fires. The servers start at the client's first request.
pub async fn serve_stdio(gateway: Arc<LiveGateway>, caller: Caller, stop: CancellationToken) {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let transport = Stdio {
        input: LineReader::new(input),
        output: LineWriter::new(output),
        gateway: Arc::clone(&gateway),
        caller: caller.clone(),
        refusals: Arc::new(Semaphore::new(OPEN_REFUSALS)),
        has_begun: false,
    };
    match Handler::new(gateway, Some(caller), Arc::default()).serve_with_ct(transport, stop).await {
        Ok(running) => drop(running.waiting().await),
        // The error would quote the client's message.
        Err(_) => tracing::info!("no MCP session began: the client left, or did not open one"),
    }
}

struct Stdio<R> {
    input: LineReader<R>,
    output: LineWriter,
    gateway: Arc<LiveGateway>,
    caller: Caller,
    refusals: Arc<Semaphore>,
    has_begun: bool,
}

impl<R> Stdio<R> {
    /// A server is told as it starts whether its client has roots.
    fn begin(&mut self, message: &ClientJsonRpcMessage) {
        let JsonRpcMessage::Request(JsonRpcRequest { request, .. }) = message else { return };
        if self.has_begun || matches!(request, ClientRequest::PingRequest(_)) {
            return;
        }
        self.has_begun = true;
        let params = &json!(request)["params"];
        let offer = if params["capabilities"]["roots"].is_object() {
            Offer::Expected
        } else if params["_meta"][CAPABILITIES_KEY]["roots"].is_object() {
            Offer::Unasked
        } else {
            Offer::Absent
        };
        self.gateway.current().upstreams.roots().set(offer);
        self.gateway.start();
    }
}

impl<R: AsyncRead + Send + Unpin> Transport<RoleServer> for Stdio<R> {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let json = serde_json::to_vec(&message).map(|json| unpack(&json).unwrap_or(json));
        self.output.clone().send(json)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            let room = Arc::clone(&self.refusals).acquire_owned().await.ok()?;
            let line = self.input.next().await?;
            let parsed = match line.text() {
                [] => continue,
                ends if line.is_too_long => Err(Unreadable::too_long(ends)),
                text => Unreadable::parse(text),
            };
            match parsed.or_else(|unreadable| unreadable.repaired().ok_or(unreadable)) {
                Ok(message) => {
                    self.begin(&message);
                    return Some(message);
                }
                Err(unreadable) => {
                    let gateway = self.gateway.current();
                    let caller = self.caller.clone();
                    let output = self.output.clone();
                    tokio::spawn(async move {
                        let reply = unreadable.reply(&gateway, &caller).await;
                        let _ = output.send(serde_json::to_vec(&reply)).await;
                        drop(room);
                    });
                }
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        // Each refusal that is under way still gets its reply.
        let _ = self.refusals.acquire_many(OPEN_REFUSALS as u32).await;
        self.output.close().await;
        Ok(())
    }
}
