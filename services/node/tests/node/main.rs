#![allow(clippy::unwrap_used)]

mod memory_model;
mod memory_races;
mod replay;
mod replayed_approvals;

use std::path::Path;
use std::sync::Arc;

use deedlog_events::identity::Principal;
use deedlog_node::memory::{Answer, Commit, Identity};
use deedlog_node::{Node, Options};
use deedlog_store::DataDir;

async fn open(dir: &Path) -> Arc<Node> {
    Node::open(&DataDir::new(dir), Options::default()).await.unwrap()
}

async fn commit(node: &Arc<Node>, text: &str) -> Answer {
    let commit = Commit { canonical_text: text.into(), ..Commit::default() };
    node.commit_memory(&Principal::owner(), Identity::default(), commit).await.unwrap()
}

fn id_of(answer: &Answer) -> String {
    answer.event.memory.as_ref().unwrap().to_string()
}
