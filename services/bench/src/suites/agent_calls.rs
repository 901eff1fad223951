//! A coding agent's calls as fast as the node takes them, and the room that they need.

use std::cell::{Cell, RefCell};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use deedlog_client::proto::NewEvent;
use deedlog_client::proto::new_event::Facts;
use futures::future::try_join_all;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::measure::per_second;
use crate::options::Options;
use crate::report;
use crate::scratch::Scratch;
use crate::sources;

const RESULT_BYTES: usize = 300_000_000;
const WRITERS: usize = 4;
const CALLS_IN_BATCH: usize = 20;
/// Shares of real results, each with the size that they do not pass.
const SIZES: [(f64, f64); 5] =
    [(0.0, 20.0), (0.5, 1_500.0), (0.9, 28_000.0), (0.99, 65_000.0), (1.0, 100_000.0)];
/// One in so many is the same as a recent one.
const REPEATS: usize = 50;

pub(super) async fn run(options: &Options) -> Result<()> {
    let results = results(options.scaled(RESULT_BYTES))?;
    let events =
        RefCell::new(Vec::from_iter(results.iter().enumerate().flat_map(call)).into_iter());
    let node = Scratch::new()?.serve().await?;
    let clients = node.publishers(WRITERS).await?;
    let sent_bytes = Cell::new(0);

    let began = Instant::now();
    try_join_all(clients.iter().map(async |client| {
        loop {
            let batch: Vec<NewEvent> =
                events.borrow_mut().by_ref().take(2 * CALLS_IN_BATCH).collect();
            if batch.is_empty() {
                return anyhow::Ok(());
            }
            sent_bytes.update(|bytes| {
                bytes + batch.iter().map(|event| event.content.len()).sum::<usize>()
            });
            client.append(batch).await?;
        }
    }))
    .await?;
    let took = began.elapsed();
    ensure!(node.status().await?.size > 2 * results.len() as u64, "calls are missing");
    node.index_text().await?;
    report_rate(results.len(), sent_bytes.get(), took, began.elapsed());
    report::row("  the node", node.resident()?);

    let scratch = node.stop().await?;
    let [ledger, index] =
        ["data/ledger", "data/projections/text"].map(|folder| scratch.bytes_under(folder) as f64);
    report::row(
        "  the ledger, of the bytes that came in",
        format!("{:.3}", ledger / sent_bytes.get() as f64),
    );
    report::row("  the text index, of the ledger", format!("{:.2}", index / ledger));
    Ok(())
}

fn report_rate(calls: usize, bytes: usize, acknowledged: Duration, indexed: Duration) {
    let [fast, slow] = [acknowledged, indexed].map(|time| per_second(bytes, time) / 1e6);
    report::row(
        format!("{calls} calls of a coding agent, {} MB", bytes / 1_000_000),
        format!(
            "{:.0} calls/s, {fast:.0} MB/s; {slow:.0} MB/s until searchable",
            per_second(calls, acknowledged)
        ),
    );
}

/// Passages of source text, in no order. No two overlap, but for the repeats.
fn results(most_bytes: usize) -> Result<Vec<String>> {
    let mut random = StdRng::seed_from_u64(0);
    let mut files = sources::of_dependencies(most_bytes)?;
    let mut results: Vec<String> = Vec::new();
    while !files.is_empty() {
        if results.len() % REPEATS == REPEATS - 1 {
            results.push(results[results.len() - random.random_range(1..REPEATS)].clone());
        }
        let size = size_at(random.random());
        let mut result = String::new();
        while result.len() < size && !files.is_empty() {
            let index = random.random_range(0..files.len());
            let file = &mut files[index];
            let start = file.floor_char_boundary(file.len().saturating_sub(size - result.len()));
            result += &file.split_off(start);
            if file.is_empty() {
                files.swap_remove(index);
            }
        }
        results.push(result);
    }
    Ok(results)
}

fn size_at(share: f64) -> usize {
    let above = SIZES.partition_point(|(known, _)| *known <= share);
    let ((from, least), (to, most)) = (SIZES[above - 1], SIZES[above]);
    (least * (most / least).powf((share - from) / (to - from))) as usize
}

fn call((number, result): (usize, &String)) -> [NewEvent; 2] {
    let event = |kind: &str, facts: serde_json::Value, content: serde_json::Value| NewEvent {
        kind: kind.into(),
        stream: format!("call/c{number:09}"),
        facts: Some(Facts::FactsJson(facts.to_string())),
        content: content.to_string().into(),
        ..NewEvent::default()
    };
    let decided = json!({ "decision": "allowed", "server": "claude", "tool": "Bash", "class": "read", "run_id": format!("run{}", number / 100) });
    [
        event(
            "intent.decided",
            decided,
            json!({ "arguments": { "command": format!("sed -n {number},+200p src/lib.rs") } }),
        ),
        event(
            "tool.completed",
            json!({ "status": "success" }),
            json!({ "response": { "stdout": result } }),
        ),
    ]
}
