//! What agents do outside a gateway, as a node hears of it: by hooks, from transcripts, and in spans.
//!
//! A hook's call is decided and recorded by the gateway's pipeline. This crate pairs its events, and
//! for that it reads the ledger's streams and no view, so that no rebuild holds up a hook.

mod attempts;
mod calls;
mod claims;
mod deciders;
mod files;
mod hooks;
mod import;
mod machines;
mod message;
pub mod otlp;
mod prompts;
mod reported;
mod session;
mod turn_end;

use std::sync::Arc;

use deedlog_client::Client;
use deedlog_gateway::LiveGateway;
use deedlog_node::Node;
use tokio::sync::{Mutex, MutexGuard};

const LOCKS: usize = 256;

pub struct Agents {
    node: Arc<Node>,
    /// The way by which the node's own gateway reaches the node.
    client: Client,
    deciders: deciders::Deciders,
    machines: machines::Machines,
    claimable: claims::Claimable,
    locks: [Mutex<()>; LOCKS],
}

impl Agents {
    pub fn new(node: Arc<Node>, gateway: Arc<LiveGateway>, client: Client) -> Arc<Self> {
        let deciders =
            deciders::Deciders::new(gateway, client.clone(), node.ledger.dir().path().to_owned());
        let locks = std::array::from_fn(|_| Mutex::default());
        Arc::new(Self {
            node,
            client,
            deciders,
            machines: Default::default(),
            claimable: Default::default(),
            locks,
        })
    }

    /// Events that come side by side are paired one at a time, where they have the same key.
    async fn lock(&self, key: &str) -> MutexGuard<'_, ()> {
        let [first, ..] = *blake3::hash(key.as_bytes()).as_bytes();
        self.locks[usize::from(first) % LOCKS].lock().await
    }
}

/// A failure of the gateway's own request to the node.
fn failed(error: deedlog_client::Error) -> deedlog_command::Error {
    match error.code {
        deedlog_client::Code::Unavailable => deedlog_command::Error::Unavailable(error.message),
        _ => deedlog_command::Error::Failed(error.message),
    }
}
