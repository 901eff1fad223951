//! The gateway as an MCP server, on stdio and over Streamable HTTP, in either protocol era.

mod answering;
mod exchange;
mod handler;
mod info;
mod notices;
mod passthrough;
mod sent_answers;
mod sessions;
mod stdio;
mod typed;
mod unreadable;
mod whole;

use std::sync::Arc;
use std::time::Duration;

use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio_util::sync::CancellationToken;

pub use self::answering::answering;
pub use self::handler::Handler;
pub use self::sessions::Sessions;
pub use self::stdio::serve_stdio;
pub use self::unreadable::Unreadable;
pub use self::whole::unpack;
use crate::{LiveGateway, MAX_MESSAGE_BYTES};

/// How long an answer is kept for a client whose stream broke. Clients come back after a second.
const RESUMABLE_FOR: Duration = Duration::from_secs(2);

/// The service for `/mcp`. Whoever mounts it checks the key, the Host and the Origin, puts a
/// [`Caller`](crate::Caller) in each request's extensions, runs the request within [`answering`], and
/// [`unpack`]s each message of the response.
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
    sessions.session_config.completed_cache_ttl = RESUMABLE_FOR;
    let parked = Arc::default();
    StreamableHttpService::new(
        move || Ok(Handler::new(Arc::clone(&gateway), None, Arc::clone(&parked))),
        Arc::new(Sessions::new(sessions)),
        config,
    )
}
