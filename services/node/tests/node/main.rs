//! What takes several subjects together: the append path, erasure and replay.
#![cfg(test)]

mod appending;
mod erasure;
mod replay;
mod replayed_approvals;

use std::path::Path;
use std::sync::Arc;

use deedlog_command::{Caller, Error};
use deedlog_node::{Node, Options};
use deedlog_proto::new_event::Facts;
use deedlog_proto::{AppendRequest, NewEvent};
use deedlog_store::DataDir;

async fn open(dir: &Path) -> Arc<Node> {
    Node::open(&DataDir::new(dir), Options::default()).await.unwrap()
}

/// Appends as a caller from outside does.
async fn append(
    node: &Node,
    caller: &Caller,
    events: Vec<deedlog_store::NewEvent>,
) -> Result<(), Error> {
    let message = |event: deedlog_store::NewEvent| NewEvent {
        kind: event.kind,
        stream: event.stream,
        facts: Some(Facts::FactsMsgpack(event.facts)),
        content: event.content.unwrap_or_default(),
        ..NewEvent::default()
    };
    let events = events.into_iter().map(message).collect();
    node.entries.append(caller, AppendRequest { events }).await.map(drop)
}
