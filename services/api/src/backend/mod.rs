//! What gRPC and REST both call: the node, and the few commands that need its process too.

mod dashboard;
mod process;
mod undo;

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};

use deedlog_agents::Agents;
use deedlog_client::Client;
use deedlog_cluster::Member;
use deedlog_command::Pages;
use deedlog_gateway::LiveGateway;
use deedlog_node::Node;
use deedlog_webhooks::Webhooks;
use futures::StreamExt;

pub(crate) use self::dashboard::is_of_link;
use crate::authenticated::Authenticated;
use crate::usage::Usage;

/// What the process says of itself in `status`.
pub struct Process {
    /// Whether a command started it, so that it leaves when idle.
    pub background: bool,
    pub listen: Option<SocketAddr>,
    /// Whether that port speaks TLS.
    pub has_tls: bool,
    /// Set where the node is on NATS.
    pub member: Option<Arc<Member>>,
    pub webhooks: Arc<Webhooks>,
}

pub(crate) struct Backend {
    pub(crate) node: Arc<Node>,
    pub(crate) process: Process,
    pub(crate) usage: Arc<Usage>,
    pub(crate) dashboard: crate::dashboard::Dashboard,
    /// The node's own gateway, and its client of the gRPC services. Set once those exist.
    pub(crate) own_gateway: OnceLock<(Arc<LiveGateway>, Client)>,
    pub(crate) agents: OnceLock<Arc<Agents>>,
}

impl Backend {
    pub(crate) fn gateway(&self) -> &Arc<LiveGateway> {
        &self.own_gateway.get().expect("it is set before any request is served").0
    }

    pub(crate) fn agents(&self) -> &Arc<Agents> {
        self.agents.get().expect("it is set before any request is served")
    }

    /// The way by which the node's own gateway reaches the node.
    pub(crate) fn gateway_client(&self) -> &Client {
        &self.own_gateway.get().expect("it is set before any request is served").1
    }

    /// A stream to another process keeps a background node alive.
    pub(crate) fn as_use<T: 'static>(&self, sender: &Authenticated, pages: Pages<T>) -> Pages<T> {
        let in_use = sender.is_external.then(|| self.usage.begin());
        pages
            .inspect(move |_| {
                let _held = &in_use;
            })
            .boxed()
    }
}
