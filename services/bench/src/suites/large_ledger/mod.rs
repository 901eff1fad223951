//! One ledger of tool calls, put through the same paces at two sizes.

mod queries;
mod restarts;
mod verify;

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use deedlog_client::proto::{GetCheckpointRequest, GetInclusionProofRequest};

use crate::measure::{Latencies, per_second};
use crate::options::Options;
use crate::report;
use crate::scratch::{Node, Scratch};
use crate::tool_calls::Publisher;

/// In calls, of which each is two entries. The rate at a size is that of the last `SMALL` before it.
const SMALL: usize = 500_000;
const LARGE: usize = 5_000_000;

pub(super) async fn run(options: &Options) -> Result<()> {
    let small = options.scaled(SMALL);
    let large = options.scaled(LARGE);
    let mut node = Scratch::new()?.serve().await?;
    let mut publisher = Publisher::new(&node, large).await?;
    let mut first_rate = None;
    for calls in [small, large] {
        report::row(format!("at {} entries", 2 * calls), "");
        publisher.reconnect(&node).await?;
        publisher.publish(calls - small, Duration::MAX).await?;
        node.settle().await?;

        let began = Instant::now();
        publisher.publish(calls, Duration::MAX).await?;
        let rate = per_second(2 * small, began.elapsed());
        node.settle().await?;
        let indexed = per_second(2 * small, began.elapsed());
        let figure = format!("{rate:.0} entries/s; {indexed:.0} until indexed");
        report::row(format!("  appending the last {}", 2 * small), figure);
        if let Some(first) = first_rate.replace(rate) {
            report::row("  change in that rate", format!("{:+.0}%", 100.0 * (rate / first - 1.0)));
        }
        report::row("  the node, after appends", node.resident()?);

        node.index_text().await?;
        queries::run(&node, &publisher, options.scaled(100)).await?;
        prove(&node, options.scaled(1_000)).await?;
        report::row("  the node, after queries", node.resident()?);
        disk_use(&node.scratch, 2 * calls as u64);

        node = restarts::start("kill -9", node.kill().await?, calls).await?;
        let stopped = node.stop().await?;
        verify::run(&stopped, 2 * calls, options).await?;
        node = restarts::start("a clean stop", stopped, calls).await?;
        node = restarts::rebuild(node.stop().await?, calls).await?;
    }
    Ok(())
}

fn disk_use(scratch: &Scratch, entries: u64) {
    let [all, ledger] = ["data", "data/ledger"].map(|name| scratch.bytes_under(name) / entries);
    report::row("  on disk", format!("{all} bytes an entry, of which the ledger has {ledger}"));
}

/// Of entries spread evenly over the ledger, so that few proofs share their lower hashes.
async fn prove(node: &Node, count: usize) -> Result<()> {
    let size = node.client.checkpoint(GetCheckpointRequest {}).await?.size;
    let proofs = Latencies::of(count, async |number| {
        let seq = 1 + size * number as u64 / count as u64;
        let proof = node.client.inclusion_proof(GetInclusionProofRequest { seq, size: Some(size) });
        ensure!(!proof.await?.hashes.is_empty(), "the proof of entry {seq} is empty");
        Ok(())
    });
    report::latency("  an inclusion proof", &proofs.await?);
    Ok(())
}
