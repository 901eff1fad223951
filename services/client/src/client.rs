//! A connection: how its requests travel, and as whom.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use deedlog_events::identity::Principal;
use futures::future::BoxFuture;
use http::{HeaderName, HeaderValue, Request, Response};
use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tonic::body::Body;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint};
use tower::{BoxError, Service, ServiceExt};

use crate::append_streams::AppendStreams;
use crate::leader::Nodes;
use crate::own_node::{Appender, OwnNode};
use crate::transport::Transport;
use crate::{Code, Error, NodeBuild, Socket};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// A node that is paused, or cut off, breaks no connection: only an unanswered ping shows it.
const PING_EVERY: Duration = Duration::from_secs(2);
const PING_TIMEOUT: Duration = Duration::from_secs(6);

/// Starts a node where none answers on the socket, and returns once one does.
pub type Launcher = Arc<dyn Fn() -> BoxFuture<'static, io::Result<()>> + Send + Sync>;

/// A connection to a node. It connects at first use, and again after a break. Clones share it.
#[derive(Clone)]
pub struct Client {
    pub(crate) transport: Transport,
    pub(crate) append_streams: AppendStreams,
    pub(crate) own_node: Option<OwnNode>,
}

impl Client {
    /// A node's port, such as `http://127.0.0.1:8080`, with a key. Given several nodes of one
    /// ledger, with commas, it uses whichever leads. The system's authorities vouch for `https`.
    pub fn tcp(url: &str, key: Option<&str>) -> Result<Self, Error> {
        Self::tcp_trusting(url, key, None)
    }

    /// As [`Client::tcp`]. Where `authority` is given, in PEM, it alone vouches for `https` nodes.
    pub fn tcp_trusting(
        urls: &str,
        key: Option<&str>,
        authority: Option<&[u8]>,
    ) -> Result<Self, Error> {
        let key = key.map(|key| HeaderValue::from_str(key.trim())).transpose();
        let key = key.map_err(|_| Error::new(Code::InvalidArgument, "the key is malformed"))?;
        let mut members = Vec::new();
        for url in urls.split(',').map(str::trim) {
            let node = Self::over(endpoint(url, authority)?.connect_lazy());
            let keyed = key.clone().map(|key| node.with_header("x-api-key", key));
            members.push((url.to_owned(), keyed.unwrap_or(node)));
        }
        if let [(_, only)] = &members[..] {
            return Ok(only.clone().with_append_streams());
        }
        let nodes =
            Nodes::new(members.into_iter().map(|(url, node)| (url, node.transport)).collect());
        Ok(Self::over(tower::service_fn(move |request| Arc::clone(&nodes).send(request))))
    }

    /// A node's Unix socket, as the owner. `launcher` is asked whenever nothing answers there, or an outdated node does.
    pub fn unix(socket: Socket, launcher: Option<Launcher>) -> Self {
        let connect = tower::service_fn(move |_| {
            let socket = socket.clone();
            let launcher = launcher.clone();
            async move {
                let mut connected = UnixStream::connect(socket.path().as_path()).await;
                if let Some(launch) = launcher
                    && (connected.is_err() || NodeBuild::is_outdated(socket.dir()))
                {
                    drop(connected);
                    launch().await?;
                    connected = UnixStream::connect(socket.path().as_path()).await;
                }
                connected.map(TokioIo::new)
            }
        });
        Self::over(Endpoint::from_static("http://localhost").connect_with_connector_lazy(connect))
            .with_append_streams()
    }

    /// A node's gRPC services in this process, as the owner. No socket is involved.
    pub fn in_process<S>(services: S, appender: Appender) -> Self
    where
        S: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future: Send>
            + Clone
            + Send
            + Sync
            + 'static,
    {
        Self { own_node: Some(OwnNode { appender, acting_for: None }), ..Self::over(services) }
    }

    /// The same connection, acting for `principal`. Only the owner and a `gateway` key may.
    pub fn acting_for(&self, principal: &Principal) -> Self {
        let json = serde_json::to_vec(principal).expect("a principal is plain JSON");
        // JSON escapes every byte that a header forbids, but for DEL.
        let json: Vec<u8> = json.into_iter().filter(|byte| *byte != 0x7f).collect();
        let header = HeaderValue::from_bytes(&json).expect("no control bytes");
        let own_node = self
            .own_node
            .clone()
            .map(|node| OwnNode { acting_for: Some(Arc::new(principal.clone())), ..node });
        Self { own_node, ..self.with_header(deedlog_proto::PRINCIPAL_HEADER, header) }
    }

    /// The same connection, as one member of a cluster to another, whose heartbeats hold `pass`.
    pub fn with_member_pass(&self, pass: u64) -> Self {
        self.with_header(deedlog_proto::MEMBER_PASS_HEADER, pass.into())
    }

    fn over<S>(service: S) -> Self
    where
        S: Service<Request<Body>, Response = Response<Body>, Error: Into<BoxError>, Future: Send>
            + Clone
            + Send
            + Sync
            + 'static,
    {
        Self {
            transport: Transport::new(
                service.map_err(|error: S::Error| tonic::Status::from_error(error.into())),
            ),
            append_streams: AppendStreams::none(),
            own_node: None,
        }
    }

    fn with_append_streams(self) -> Self {
        Self { append_streams: AppendStreams::of_connection(), ..self }
    }

    fn with_header(&self, name: &'static str, value: HeaderValue) -> Self {
        let transport = self.transport.clone().map_request(move |mut request: Request<Body>| {
            request.headers_mut().insert(HeaderName::from_static(name), value.clone());
            request
        });
        Self {
            transport: Transport::new(transport),
            append_streams: self.append_streams.for_another_caller(),
            own_node: None,
        }
    }
}

fn endpoint(url: &str, authority: Option<&[u8]>) -> Result<Endpoint, Error> {
    let bad_url = || {
        let example =
            "a node's URL must look like http://127.0.0.1:8080, or https://ledger.example.com";
        Error::new(Code::InvalidArgument, example)
    };
    let endpoint = Endpoint::from_shared(url.to_owned())
        .map_err(|_| bad_url())?
        .connect_timeout(CONNECT_TIMEOUT)
        .http2_keep_alive_interval(PING_EVERY)
        .keep_alive_timeout(PING_TIMEOUT);
    let tls = ClientTlsConfig::new().timeout(CONNECT_TIMEOUT);
    let tls = match (endpoint.uri().scheme_str(), authority) {
        (Some("http"), _) => return Ok(endpoint),
        (Some("https"), Some(pem)) => tls.ca_certificate(Certificate::from_pem(pem)),
        (Some("https"), None) => tls.with_native_roots(),
        _ => return Err(bad_url()),
    };
    endpoint.tls_config(tls).map_err(|error| {
        let cause = std::error::Error::source(&error)
            .map_or_else(|| error.to_string(), ToString::to_string);
        Error::new(Code::InvalidArgument, format!("cannot use TLS with {url}: {cause}"))
    })
}
