//! Accepts connections, on a port or on the Unix socket. Their number follows from the process's
//! limit on files, so that they can never take the files that the store and the servers need.

mod connection;
mod file_limit;
mod pool;
mod unread;

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::middleware::from_fn;
use axum::serve::Listener;
use axum_server::accept::Accept;
use axum_server::tls_rustls::{RustlsAcceptor, RustlsConfig};
use http::Request;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, UnixListener};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

pub(crate) use self::connection::{Connection, hold_open};
pub use self::file_limit::raise_file_limit;
use self::pool::{Pool, Slot};

/// A batch then arrives in a few reads, not in dozens.
const FRAME_BYTES: u32 = 128 * 1024;
/// What an HTTP/1 connection buffers, and so about the most that a request's headers can take.
const BUFFER_BYTES: usize = 128 * 1024;
/// An HTTP/2 peer that answers no ping is dropped, so that a gateway whose machine died is noticed.
const PING_EVERY: Duration = Duration::from_secs(20);
const PING_TIMEOUT: Duration = Duration::from_secs(40);
/// How long a quiet connection has to leave once it is asked to.
const NOTICE: Duration = Duration::from_secs(5);

/// Serves until `closing` fires and the open requests have been answered.
pub async fn serve_port(
    mut listener: TcpListener,
    tls: Option<RustlsConfig>,
    routes: Router,
    closing: CancellationToken,
) {
    let routes = routes.layer(from_fn(unread::announce_closing));
    let mut server = Server::new(routes, closing);
    server.http.http2().keep_alive_interval(PING_EVERY).keep_alive_timeout(PING_TIMEOUT);
    let server = Arc::new(server);
    let pool = Pool::for_port();
    while let Some((stream, peer, slot)) = server.accept(&mut listener, &pool).await {
        let _ = stream.set_nodelay(true);
        let serving = Arc::clone(&server);
        let connection = Arc::clone(&slot.connection);
        let tls = tls.clone().map(RustlsAcceptor::new);
        server.tasks.spawn(slot.hold_during(async move {
            let Some(tls) = tls else {
                return serving.converse(stream, Some(peer), connection).await;
            };
            // The handshake has a time-out of its own.
            let handshake = serving.closing.run_until_cancelled(tls.accept(stream, ()));
            if let Some(Ok((stream, _))) = handshake.await {
                serving.converse(stream, Some(peer), connection).await;
            }
        }));
    }
    drop(listener);
    server.finish().await;
}

/// Like [`serve_port`].
pub async fn serve_socket(mut listener: UnixListener, routes: Router, closing: CancellationToken) {
    let server = Arc::new(Server::new(routes, closing));
    let pool = Pool::for_socket();
    while let Some((stream, _, slot)) = server.accept(&mut listener, &pool).await {
        let conversation = Arc::clone(&server).converse(stream, None, Arc::clone(&slot.connection));
        server.tasks.spawn(slot.hold_during(conversation));
    }
    drop(listener);
    server.finish().await;
}

struct Server {
    http: Builder<TokioExecutor>,
    routes: Router,
    closing: CancellationToken,
    tasks: TaskTracker,
}

impl Server {
    fn new(routes: Router, closing: CancellationToken) -> Self {
        let mut http = Builder::new(TokioExecutor::new());
        // `Connection::gone_quiet` times out both versions of HTTP alike.
        http.http1().header_read_timeout(None).max_buf_size(BUFFER_BYTES);
        http.http2().timer(TokioTimer::new()).max_frame_size(FRAME_BYTES);
        Self { http, routes, closing, tasks: TaskTracker::new() }
    }

    /// The next connection, once it has a place. Nothing after `closing`.
    async fn accept<L: Listener>(
        &self,
        listener: &mut L,
        pool: &Arc<Pool>,
    ) -> Option<(L::Io, L::Addr, Slot)> {
        let next = async {
            let (stream, peer) = listener.accept().await;
            (stream, peer, pool.admit().await)
        };
        self.closing.run_until_cancelled(next).await
    }

    async fn converse(
        self: Arc<Self>,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: Option<SocketAddr>,
        connection: Arc<Connection>,
    ) {
        let of_requests = Arc::clone(&connection);
        let routes = self.routes.clone().map_request(move |mut request: Request<_>| {
            of_requests.note_request();
            request.extensions_mut().insert(Arc::clone(&of_requests));
            if let Some(peer) = peer {
                request.extensions_mut().insert(ConnectInfo(peer));
            }
            request
        });
        let service = TowerToHyperService::new(routes);
        let mut serving = pin!(self.http.serve_connection(TokioIo::new(stream), service));
        tokio::select! {
            _ = &mut serving => return,
            () = self.closing.cancelled() => {}
            () = connection.gone_quiet() => {}
        }
        serving.as_mut().graceful_shutdown();
        // A request that crossed the notice is still answered, however long that takes.
        while tokio::time::timeout(NOTICE, &mut serving).await.is_err() && connection.is_busy() {}
    }

    async fn finish(&self) {
        self.tasks.close();
        self.tasks.wait().await;
    }
}
