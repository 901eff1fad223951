//! An auditor's and a privacy officer's jobs on a large ledger: search, backups, erasure and a slice.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use deedlog_client::proto::SearchRequest;
use jiff::Timestamp;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::load::Filler;
use crate::measure::Latencies;
use crate::options::Options;
use crate::report;
use crate::scratch::{Node, Scratch};
use crate::tool_calls::{ADDRESS, CALLS_AN_ADDRESS, CALLS_AN_INVOICE, Publisher, invoice};

/// Each is two entries.
const CALLS: usize = 5_000_000;

pub(super) async fn run(options: &Options) -> Result<()> {
    let calls = options.scaled(CALLS);
    let node = Scratch::new()?.serve().await?;
    let mut publisher = Publisher::new(&node, calls).await?;
    publisher.name_people();
    publisher.publish(calls - calls / 10, Duration::MAX).await?;
    let last_tenth = Timestamp::now().to_string();
    publisher.publish(calls - calls / 100, Duration::MAX).await?;
    back_up(&node.scratch, "a first backup").await?;
    publisher.publish(calls, Duration::MAX).await?;
    back_up(&node.scratch, "a backup after 1% more").await?;

    search(&node, calls, options).await?;
    erase(&node, calls).await?;
    back_up(&node.scratch, "a backup after that").await?;

    let slice = node.scratch.file("slice.jsonl").display().to_string();
    let (_, took) = timed(
        &node.scratch,
        &["export", "--to", &slice, "--start-time", &last_tenth, "--agent", "agent3"],
    )
    .await?;
    let (verdict, verified) = timed(&node.scratch, &["verify", "--bundle", &slice]).await?;
    report::row(
        format!("a slice of {} entries", verdict["entries"]),
        format!("{took:.1} s to export, {verified:.1} s to verify"),
    );
    report::row("the node", node.resident()?);
    Ok(())
}

async fn search(node: &Node, calls: usize, options: &Options) -> Result<()> {
    let began = Instant::now();
    node.index_text().await?;
    report::row(
        "the first search, which waits for the index",
        format!("{:.2} s", began.elapsed().as_secs_f64()),
    );
    let [index, ledger] = ["data/projections/text", "data/ledger"]
        .map(|folder| node.scratch.bytes_under(folder) as f64);
    report::row(
        "the index",
        format!("{:.0} MB, which is {:.2} of the ledger", index / 1e6, index / ledger),
    );

    let invoices = Latencies::of(options.scaled(100), async |number| {
        let call = number % calls.div_ceil(CALLS_AN_INVOICE) * CALLS_AN_INVOICE;
        let hits = node.client.search(request(&invoice(call))).await?.hits;
        ensure!(hits.len() == 1, "the invoice of call {call} has {} hits", hits.len());
        Ok(())
    });
    report::latency("a search for a number that one entry has", &invoices.await?);
    let first_page =
        Latencies::of(20, async |_| Ok(node.client.search(request(ADDRESS)).await.map(drop)?));
    report::latency("the first 50 hits of an address", &first_page.await?);
    for length in [20, 10, 8, 6, 5, 4] {
        let words = Latencies::of(if length < 6 { 3 } else { 20 }, async |number| {
            let mut random = StdRng::seed_from_u64((100 * length + number) as u64);
            // No entry has a `q` before a `!`.
            let word: String =
                (2..length).map(|_| random.random_range('a'..='z')).chain(['q', '!']).collect();
            ensure!(node.client.search(request(&word)).await?.hits.is_empty(), "{word} was found");
            Ok(())
        });
        report::latency(
            format!("a search for an absent word of {length} characters"),
            &words.await?,
        );
    }
    Ok(())
}

async fn erase(node: &Node, calls: usize) -> Result<()> {
    let erasing =
        timed(&node.scratch, &["erase", "--matching", ADDRESS, "--reason", "a benchmark", "--yes"]);
    let mut waits = Vec::new();
    let mut filler = Filler::new(1000);
    let appending = async {
        loop {
            let event = deedlog_client::proto::NewEvent {
                kind: "custom.note".into(),
                content: filler.between(r#"{"text":""#, r#""}"#),
                ..Default::default()
            };
            let sent = Instant::now();
            node.client.append(vec![event]).await?;
            waits.push(sent.elapsed());
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    let (erasure, took) = tokio::select! {
        erased = erasing => erased?,
        failed = appending => return failed,
    };
    let expected = calls.div_ceil(CALLS_AN_ADDRESS);
    ensure!(
        erasure["erased"] == expected,
        "{} entries were erased, of {expected}",
        erasure["erased"]
    );
    ensure!(
        node.client.search(request(ADDRESS)).await?.hits.is_empty(),
        "the address is still found"
    );
    report::row(format!("erasing {expected} entries among {}", 2 * calls), format!("{took:.1} s"));
    report::latency("an append meanwhile", &Latencies::from_iter(waits));
    Ok(())
}

async fn back_up(scratch: &Scratch, what: &str) -> Result<()> {
    let before = files(scratch)?;
    let (_, took) =
        timed(scratch, &["backup", "--to", &scratch.file("backup").display().to_string()]).await?;
    let after = files(scratch)?;
    let written: u64 = after
        .iter()
        .filter(|(path, file)| before.get(*path) != Some(file))
        .map(|(_, (bytes, _))| bytes)
        .sum();
    let all = scratch.bytes_under("backup");
    report::row(
        what,
        format!(
            "{took:.1} s; {:.0} MB of {:.0} are new files",
            written as f64 / 1e6,
            all as f64 / 1e6
        ),
    );
    Ok(())
}

/// The backup's tables, each with its size and time.
fn files(scratch: &Scratch) -> Result<HashMap<PathBuf, (u64, SystemTime)>> {
    let mut files = HashMap::new();
    for file in std::fs::read_dir(scratch.file("backup/ledger")).into_iter().flatten() {
        let file = file?;
        files.insert(file.path(), (file.metadata()?.len(), file.metadata()?.modified()?));
    }
    Ok(files)
}

/// A command's output, and how many seconds it took.
async fn timed(scratch: &Scratch, arguments: &[&str]) -> Result<(Value, f64)> {
    let began = Instant::now();
    let output = scratch.deedlog(arguments)?.args(["--output", "json"]).output().await?;
    ensure!(
        output.status.success(),
        "{} failed: {}",
        arguments[0],
        String::from_utf8_lossy(&output.stderr)
    );
    Ok((serde_json::from_slice(&output.stdout)?, began.elapsed().as_secs_f64()))
}

fn request(text: &str) -> SearchRequest {
    SearchRequest { text: text.to_owned(), ..SearchRequest::default() }
}
