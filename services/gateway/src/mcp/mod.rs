//! The gateway as an MCP server, on stdio and over Streamable HTTP, in either protocol era.

mod answering;
mod exchange;
mod handler;
mod notices;
mod passthrough;
mod sessions;
mod typed;

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{RoleServer, Service, ServiceExt};
use tokio_util::sync::CancellationToken;

pub use self::answering::answering;
pub use self::handler::Handler;
use self::handler::RawResult;
pub use self::sessions::Sessions;
use crate::{Caller, LiveGateway, MAX_MESSAGE_BYTES};

/// How long an answer is kept for a client whose stream broke. Clients come back after a second.
const RESUMABLE_FOR: Duration = Duration::from_secs(2);

/// Serves one client on standard input and output, until that closes or `stop` fires.
pub async fn serve_stdio(gateway: Arc<LiveGateway>, caller: Caller, stop: CancellationToken) {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let transport = AsyncRwTransport::new(input, output).with_max_line_length(MAX_MESSAGE_BYTES);
    match RawResultService(Handler::new(gateway, Some(caller), Arc::default()))
        .serve_with_ct(transport, stop)
        .await
    {
        Ok(running) => drop(running.waiting().await),
        // The error would quote the client's message.
        Err(_) => tracing::info!("no MCP session began: the client left, or did not open one"),
    }
}

/// The service for `/mcp`. Whoever mounts it checks the key, the Host and the Origin, puts a
/// [`Caller`] in each request's extensions, and runs the request within [`answering`].
pub fn http_service(
    gateway: Arc<LiveGateway>,
    stop: CancellationToken,
) -> StreamableHttpService<Handler, Sessions> {
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_json_response(true)
        .with_sse_retry(None)
        .with_max_request_body_bytes(MAX_MESSAGE_BYTES)
        .with_cancellation_token(stop);
    let mut sessions = LocalSessionManager::default();
    sessions.session_config.sse_retry = None;
    // An editor may sit idle for hours, and most do not recover from an expired session.
    sessions.session_config.keep_alive = Some(Duration::from_secs(24 * 60 * 60));
    // rmcp goes through all the answers that it keeps at every message of their session.
    sessions.session_config.completed_cache_ttl = RESUMABLE_FOR;
    let parked = Arc::default();
    StreamableHttpService::new(
        move || Ok(Handler::new(Arc::clone(&gateway), None, Arc::clone(&parked))),
        Arc::new(Sessions::new(sessions)),
        config,
    )
}

/// Sends a tool's result as the JSON that it is, past rmcp's types, which drop what they do not know.
struct RawResultService(Handler);

impl Service<RoleServer> for RawResultService {
    async fn handle_request(
        &self,
        request: ClientRequest,
        mut context: RequestContext<RoleServer>,
    ) -> Result<ServerResult, ErrorData> {
        let raw = RawResult::default();
        context.extensions.insert(raw.clone());
        let typed = self.0.handle_request(request, context).await?;
        Ok(raw.take().map_or(typed, |result| ServerResult::CustomResult(CustomResult(result))))
    }

    async fn handle_notification(
        &self,
        notification: ClientNotification,
        context: NotificationContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.0.handle_notification(notification, context).await
    }

    fn get_info(&self) -> InitializeResult {
        Service::get_info(&self.0)
    }
}
