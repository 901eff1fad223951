//! One ledger of tool calls, grown in stages, and then queried and verified.

use std::ops::Range;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use deedlog_client::proto::new_event::Facts;
use deedlog_client::proto::*;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;

use crate::measure::{Latencies, Resident, per_second};
use crate::prose::Prose;
use crate::scratch::{Node, Scratch};
use crate::{Options, report};

/// In entries, of which a call has two.
const STAGES: [usize; 4] = [500_000, 1_000_000, 2_000_000, 4_000_000];
const CALLS_IN_BATCH: usize = 500;
const WRITERS: usize = 4;
const PAGE: u32 = 50;

pub(super) async fn run(options: &Options) -> Result<()> {
    let node = Scratch::new()?.serve().await?;
    let (mut calls, began) = (0, Instant::now());
    for entries in STAGES {
        let goal = options.scaled(entries / 2);
        publish(&node, calls..goal).await?;
        node.settle().await?;
        calls = goal;
        report::row(format!("the node at {} entries", 2 * calls), node.resident()?);
    }
    let rate = per_second(2 * calls, began.elapsed());
    report::row("appended and indexed", format!("{rate:.0} entries/s"));
    let bytes = node.bytes_on_disk() / (2 * calls as u64);
    report::row("on disk, with indexes", format!("{bytes} bytes an entry"));

    query(&node, calls, options.scaled(100)).await?;
    prove(&node, options.scaled(1_000)).await?;
    verify(&node, 2 * calls).await
}

async fn publish(node: &Node, calls: Range<usize>) -> Result<()> {
    let batches = calls.clone().step_by(CALLS_IN_BATCH).map(|first| {
        let (mut prose, end) = (Prose::new(first), calls.end.min(first + CALLS_IN_BATCH));
        node.client.append((first..end).flat_map(|number| call(number, &mut prose)).collect())
    });
    let appended = stream::iter(batches).buffer_unordered(WRITERS);
    Ok(appended.try_for_each(async |_| Ok(())).await?)
}

/// A decision and its outcome, as another gateway would publish them.
fn call(number: usize, prose: &mut Prose) -> [NewEvent; 2] {
    let event = |kind: &str, facts, content: String| NewEvent {
        kind: kind.into(),
        stream: format!("call/c{number:09}"),
        facts: Some(Facts::FactsJson(facts)),
        content: content.into(),
        ..NewEvent::default()
    };
    let (server, tool, agent, run) = (server(number), number % 199, number % 13, number / 100);
    let (class, status) = (["read", "read", "write"][number % 3], status(number));
    let (path, reason, text) = (prose.bytes(80), prose.bytes(60), prose.bytes(160));
    [
        event(
            "intent.decided",
            format!(
                r#"{{"decision":"allowed","server":"{server}","tool":"tool{tool}","class":"{class}","operation":"{class}","agent":"agent{agent}","run_id":"run{run}"}}"#
            ),
            format!(r#"{{"arguments":{{"path":"{path}"}},"reason":"{reason}"}}"#),
        ),
        event(
            "tool.completed",
            format!(r#"{{"status":"{status}","duration_ms":{tool}}}"#),
            format!(r#"{{"response":{{"text":"{text}"}}}}"#),
        ),
    ]
}

fn server(call: usize) -> String {
    format!("server{}", call % 10)
}

fn status(call: usize) -> &'static str {
    if call.is_multiple_of(23) { "error" } else { "success" }
}

async fn query(node: &Node, calls: usize, repeats: usize) -> Result<()> {
    let all = ActivityFilter { r#type: "tool_call".into(), ..ActivityFilter::default() };
    let failed = ActivityFilter { server: server(0), status: "error".into(), ..all.clone() };
    let failures = (0..calls).filter(|&n| status(n) == failed.status && server(n) == failed.server);
    let cases =
        [("all calls", calls, all), ("one server's errors", failures.count(), failed.clone())];
    for (what, total, filter) in cases {
        let (filter, total) = (Some(filter), total as u64);
        let pages = Latencies::of(repeats, async |_| {
            let (filter, limit) = (filter.clone(), Some(PAGE));
            let request = ListActivityRequest { filter, limit, ..ListActivityRequest::default() };
            let found = node.client.list_activity(request).await?.total;
            ensure!(found == total, "a page counts {found} rows, and not {total}");
            Ok(())
        });
        report::latency(format!("a page of {PAGE} with its total, {what}"), &pages.await?);
        let summaries = Latencies::of(repeats.div_ceil(10), async |_| {
            let request = SummarizeActivityRequest { filter: filter.clone() };
            let found = node.client.summarize_activity(request).await?.total;
            ensure!(found == total, "a summary counts {found} rows, and not {total}");
            Ok(())
        });
        report::latency(format!("a summary, {what}"), &summaries.await?);
    }
    Ok(())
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
    report::latency("an inclusion proof", &proofs.await?);
    Ok(())
}

async fn verify(node: &Node, entries: usize) -> Result<()> {
    let began = Instant::now();
    let mut command = node.scratch.deedlog(&["verify", "--output", "json"])?;
    let process = command.stdout(Stdio::piped()).spawn()?;
    let pid = process.id().context("verify did not start")?;
    let (mut ending, mut resident) = (Box::pin(process.wait_with_output()), Resident::default());
    let output = loop {
        resident = Resident::of(pid).unwrap_or(resident);
        if let Ok(output) = tokio::time::timeout(Duration::from_millis(10), &mut ending).await {
            break output?;
        }
    };
    let rate = per_second(entries, began.elapsed());
    ensure!(output.status.success(), "verify failed: {}", node.scratch.log());
    let verdict: Value = serde_json::from_slice(&output.stdout)?;
    ensure!(verdict["entries"].as_u64() >= Some(entries as u64), "verify said {verdict}");
    report::row("verify", format!("{rate:.0} entries/s, {:.0} MB at its peak", resident.peak));
    Ok(())
}
