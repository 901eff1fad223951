//! A port on loopback that is opened on request, by a node that started without one.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::OnceLock;

use axum::Router;
use tokio::net::TcpListener;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

const USUAL_PORT: u16 = 8080;

#[derive(Default)]
pub(crate) struct Port {
    router: OnceLock<Router>,
    address: OnceCell<SocketAddr>,
}

impl Port {
    /// Says what the port is to serve.
    pub(crate) fn prepare(&self, router: Router) {
        self.router.get_or_init(|| router);
    }

    pub(crate) fn address(&self) -> Option<SocketAddr> {
        self.address.get().copied()
    }

    /// Opens it, once, until `stop`.
    pub(crate) async fn open(
        &self,
        number: Option<u16>,
        stop: CancellationToken,
    ) -> io::Result<SocketAddr> {
        let bind = |number| TcpListener::bind((Ipv4Addr::LOCALHOST, number));
        let open = async || {
            let listener = match bind(number.unwrap_or(USUAL_PORT)).await {
                Err(_) if number.is_none() => bind(0).await?,
                bound => bound?,
            };
            let address = listener.local_addr()?;
            let router = self.router.get().expect("it is set before any request is served").clone();
            tokio::spawn(crate::connections::serve_port(listener, None, router, stop));
            tracing::info!("listening on http://{address}");
            Ok(address)
        };
        self.address.get_or_try_init(open).await.copied()
    }
}
