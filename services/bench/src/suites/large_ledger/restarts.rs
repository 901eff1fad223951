//! How long a node takes from the start of its process until it answers a query.

use std::fs;
use std::time::Instant;

use anyhow::{Result, ensure};
use deedlog_client::proto::{ActivityFilter, ListActivityRequest};

use crate::measure::per_second;
use crate::report;
use crate::scratch::{Node, Scratch};

pub(super) async fn start(after: &str, scratch: Scratch, calls: usize) -> Result<Node> {
    let began = Instant::now();
    let node = scratch.serve().await?;
    let answering = began.elapsed().as_secs_f64();
    lists_all(&node, calls).await?;
    let ready = began.elapsed().as_secs_f64();
    let figure = format!("{ready:.2} s; it answers for its status at {answering:.2} s");
    report::row(format!("  start to a first page, after {after}"), figure);
    Ok(node)
}

pub(super) async fn rebuild(scratch: Scratch, calls: usize) -> Result<Node> {
    fs::remove_dir_all(scratch.file("data/projections"))?;
    let began = Instant::now();
    let node = scratch.serve().await?;
    lists_all(&node, calls).await?;
    let rate = per_second(2 * calls, began.elapsed());
    let figure = format!("{rate:.0} entries/s; the node {}", node.resident()?);
    report::row("  rebuild of all projections", figure);
    Ok(node)
}

async fn lists_all(node: &Node, calls: usize) -> Result<()> {
    node.settle().await?;
    let filter = Some(ActivityFilter { r#type: "tool_call".into(), ..ActivityFilter::default() });
    let request = ListActivityRequest { filter, ..ListActivityRequest::default() };
    let total = node.client.list_activity(request).await?.total;
    ensure!(total == calls as u64, "the node lists {total} calls of {calls}");
    Ok(())
}
