//! A ledger node's routes, each behind the checks that it needs. A layer runs before those listed above it.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::get;
use deedlog_agents::Agents;
use deedlog_client::Client;
use deedlog_config::Config;
use deedlog_events::identity::{Grant, Principal, Role};
use deedlog_gateway::{Gateway, LiveGateway};
use deedlog_node::Node;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::admission::{Admission, Bodies, admit, admit_body, time_body};
use crate::backend::{Backend, Process};
use crate::connections::hold_open;
use crate::{auth, grpc, mcp, monitoring, otlp, paths, rest, usage};

pub struct Api {
    backend: Arc<Backend>,
    grpc: Router,
    authenticator: Arc<auth::Authenticator>,
    port_rules: Arc<auth::PortRules>,
}

impl Api {
    pub async fn new(node: Arc<Node>, config: Config, process: Process) -> Self {
        let backend = Arc::new(Backend {
            node: Arc::clone(&node),
            process,
            usage: Arc::new(usage::Usage::new()),
            dashboard: Default::default(),
            own_gateway: OnceLock::new(),
            agents: OnceLock::new(),
        });
        let grpc = grpc::routes(&backend).await;

        // A gateway is a client of its node, whether or not they share a process.
        let in_process = grpc.clone().layer(from_fn(auth::in_process));
        let in_process = in_process.with_state(()).into_service::<tonic::body::Body>();
        let client = Client::in_process(
            in_process.map_response(|response| response.map(tonic::body::Body::new)),
            auth::appender(Arc::clone(&node)),
        );

        let itself = Principal { name: Principal::NODE.into(), grant: Grant::of(Role::Gateway) };
        let keys = auth::KeySource::Own(Arc::clone(&node.keys));
        let authenticator = auth::Authenticator::new(
            keys,
            backend.trust(),
            client.acting_for(&itself),
            &config.settings,
        );
        let port_rules = Arc::new(auth::PortRules::new(&config.settings));
        let gateway = Gateway::new(config, client.clone(), node.ledger.dir().path());
        let gateway = LiveGateway::new(gateway);
        backend
            .agents
            .get_or_init(|| Agents::new(Arc::clone(&node), Arc::clone(&gateway), client.clone()));
        backend.own_gateway.get_or_init(|| (gateway, client));

        let api = Self { backend, grpc, authenticator, port_rules };
        api.backend.dashboard.port.prepare(api.port_router(node.ledger.stopping().clone()));
        api
    }

    pub fn gateway(&self) -> &Arc<LiveGateway> {
        self.backend.gateway()
    }

    /// How long no request or stream has been open.
    pub fn idle_for(&self) -> Duration {
        self.backend.usage.idle_for()
    }

    /// For the Unix socket, whose file permissions are its lock.
    pub fn socket_router(&self) -> Router {
        self.grpc
            .clone()
            .layer(from_fn(time_body))
            .layer(from_fn_with_state(Admission::for_socket(), admit))
            .layer(from_fn(hold_open))
            .layer(from_fn(auth::on_socket))
            .layer(from_fn_with_state(Arc::clone(&self.backend.usage), usage::as_use))
            .with_state(())
    }

    /// For the TCP port, where all but the health checks and the page need a key. `stop` ends the MCP sessions.
    pub fn port_router(&self, stop: CancellationToken) -> Router {
        let backend = &self.backend;
        let mcp = mcp::routes(self.gateway(), backend.gateway_client().clone(), stop)
            .layer(from_fn_with_state(Arc::clone(&self.authenticator), auth::only_calls));
        let keyed =
            self.grpc.clone().merge(mcp).merge(rest::routes(backend)).merge(otlp::routes(backend));
        let metrics = get(monitoring::of_node).with_state(Arc::clone(backend));
        let open = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(ready))
            .with_state(Arc::clone(backend));
        keyed
            .fallback(rest::no_route)
            .layer(from_fn_with_state(Admission::for_port(), admit))
            .layer(from_fn_with_state(Bodies::new(), admit_body))
            .layer(from_fn_with_state(Arc::clone(&backend.usage), usage::as_use))
            // A scrape keeps no background node alive.
            .route(paths::METRICS, metrics)
            .layer(from_fn(hold_open))
            .layer(from_fn_with_state(Arc::clone(&self.authenticator), auth::by_key))
            .layer(from_fn_with_state(Arc::clone(backend), rest::carry_tokens))
            .merge(open)
            .merge(rest::open_routes(backend))
            .merge(self.authenticator.oauth_routes())
            .layer(from_fn_with_state(Arc::clone(&self.port_rules), auth::check_site))
            .with_state(())
    }
}

async fn ready(State(backend): State<Arc<Backend>>) -> (StatusCode, &'static str) {
    if backend.node.ledger.takes_writes() {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "not taking writes\n")
    }
}
