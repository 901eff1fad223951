//! A gateway node: `/mcp` in front of its own servers, and a ledger elsewhere. It holds no truth.

use std::path::Path;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::Response;
use axum::routing::get;
use axum::{Extension, Router};
use deedlog_client::{Client, Error};
use deedlog_config::Config;
use deedlog_gateway::{Gateway, LiveGateway};
use deedlog_proto::gateway_server::{self, GatewayServer};
use deedlog_proto::{
    AttachRequest, AttachResponse, CallToolRequest, CallToolResponse, MAX_MESSAGE_BYTES,
};
use futures::stream::BoxStream;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tonic::service::Routes;

use crate::admission::{Bodies, admit_body};
use crate::auth::{self, Authenticator, KeySource, PortRules, Trust};
use crate::authenticated::Authenticated;
use crate::connections::hold_open;
use crate::ledger_link::LedgerLink;
use crate::refusal::{Problem, refuse};
use crate::{calls, mcp, monitoring, paths};

const ONLY_TOOLS: &str =
    "this is a gateway node, which serves /mcp and tool calls; ask the ledger's node";

#[derive(Clone)]
pub struct GatewayNode {
    gateway: Arc<LiveGateway>,
    ledger: Client,
    link: Arc<LedgerLink>,
    authenticator: Arc<Authenticator>,
    port_rules: Arc<PortRules>,
}

impl GatewayNode {
    /// `ledger` carries a `gateway` key. A ledger that is out of reach is waited for; one that
    /// refuses the key is an error.
    pub async fn new(config: Config, ledger: Client, data_dir: &Path) -> Result<Self, Error> {
        let link = LedgerLink::start(ledger.clone(), data_dir.to_owned()).await?;
        let authenticator = Authenticator::new(
            KeySource::Fetched(Arc::clone(&link)),
            Trust::Gateway(Arc::clone(&link)),
            ledger.clone(),
            &config.settings,
        );
        let port_rules = Arc::new(PortRules::new(&config.settings));
        let gateway = LiveGateway::new(Gateway::new(config, ledger.clone(), data_dir));
        Ok(Self { gateway, ledger, link, authenticator, port_rules })
    }

    pub fn gateway(&self) -> &Arc<LiveGateway> {
        &self.gateway
    }

    /// `stop` ends the MCP sessions.
    pub fn port_router(&self, stop: CancellationToken) -> Router {
        let calls = GatewayServer::new(self.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
        let open = Router::new()
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(ready))
            .with_state(Arc::clone(&self.link));
        let mcp = mcp::routes(&self.gateway, self.ledger.clone(), stop)
            .layer(from_fn_with_state(Arc::clone(&self.authenticator), auth::only_calls));
        Routes::new(calls)
            .into_axum_router()
            .merge(mcp)
            .route(paths::METRICS, get(metrics).with_state(self.clone()))
            .fallback(async |request: Request| refuse(&request, Status::unimplemented(ONLY_TOOLS)))
            .layer(from_fn_with_state(Bodies::new(), admit_body))
            .layer(from_fn(hold_open))
            .layer(from_fn_with_state(Arc::clone(&self.authenticator), auth::by_key))
            .merge(open)
            .merge(self.authenticator.oauth_routes())
            .layer(from_fn_with_state(Arc::clone(&self.port_rules), auth::check_site))
    }
}

async fn ready(State(link): State<Arc<LedgerLink>>) -> (StatusCode, &'static str) {
    match link.is_up() {
        true => (StatusCode::OK, "ready\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "no ledger in reach\n"),
    }
}

async fn metrics(
    State(node): State<GatewayNode>,
    Extension(sender): Extension<Authenticated>,
) -> Result<Response, Problem> {
    monitoring::of_gateway_node(&sender.caller, node.link.is_up(), &node.gateway.current())
}

#[tonic::async_trait]
impl gateway_server::Gateway for GatewayNode {
    type AttachStream = BoxStream<'static, Result<AttachResponse, Status>>;

    async fn attach(
        &self,
        _: tonic::Request<AttachRequest>,
    ) -> Result<tonic::Response<Self::AttachStream>, Status> {
        Err(Status::unimplemented(ONLY_TOOLS))
    }

    async fn call_tool(
        &self,
        request: tonic::Request<CallToolRequest>,
    ) -> Result<tonic::Response<CallToolResponse>, Status> {
        let caller =
            calls::caller(&self.ledger, request.metadata().as_ref(), request.extensions())?;
        calls::call_tool(&self.gateway, &caller, request.into_inner())
            .await
            .map(tonic::Response::new)
    }
}
