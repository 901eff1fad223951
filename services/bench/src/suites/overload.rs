//! Ever more batches at once, until it is far more than the node can take.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytes::Bytes;
use deedlog_client::{Client, Code};
use futures::future::try_join_all;
use tokio::time::sleep;

use crate::load::{Load, notes};
use crate::measure::{Latencies, per_second, sampling};
use crate::options::Options;
use crate::report;
use crate::scratch::{Node, Scratch};

const CONNECTIONS: usize = 128;
const BATCH: usize = 1_000;
/// The last has 1.2 GB of events open at once.
const CALLERS: [usize; 3] = [16, 256, 2_048];
/// A caller begins no request after this time, or this many.
const TIME: Duration = Duration::from_secs(5);
const MOST_REQUESTS: usize = 200;
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(1);

/// How long a request took, and the message if it was refused.
type Answer = (Duration, Option<String>);

pub(super) async fn run(options: &Options) -> Result<()> {
    let node = Scratch::new()?.serve().await?;
    let clients = node.publishers(CONNECTIONS).await?;
    let contents = Load { writers: 1, requests: 1, batch: BATCH }.contents();
    for callers in CALLERS {
        // Beyond scale 1, the callers' own buffers would be what runs out.
        let callers = options.scaled(callers).min(callers);
        report::row(format!("{callers} callers, batches of {BATCH}"), "");
        offer(&node, &Vec::from_iter(clients.iter().cycle().take(callers)), &contents).await?;
    }
    let began = Instant::now();
    clients[0].append(notes(&contents[..1])).await?;
    report::row("an append afterwards", format!("{:.1} ms", began.elapsed().as_secs_f64() * 1e3));
    Ok(())
}

async fn offer(node: &Node, callers: &[&Client], contents: &[Bytes]) -> Result<()> {
    let before = node.status().await?.size;
    let began = Instant::now();
    let calling = try_join_all(callers.iter().map(|client| call(client, contents, began)));
    let (answers, resident) = sampling(calling, async || Ok(node.resident()?.now)).await?;
    let elapsed = began.elapsed();
    let (refused, taken): (Vec<Answer>, Vec<Answer>) =
        answers.into_iter().flatten().partition(|(_, refusal)| refusal.is_some());

    let held = node.status().await?.size - before;
    let events = taken.len() * BATCH;
    ensure!(held == events as u64, "{events} events were acknowledged, and {held} are there");
    report::row("  appended", format!("{:.0} events/s", per_second(events, elapsed)));
    for (what, answers) in [("taken", &taken), ("refused", &refused)] {
        let figure = match answers.len() {
            0 => "none".to_owned(),
            count => format!("{count}, in {}", Latencies::from_iter(answers.iter().map(|a| a.0))),
        };
        report::row(format!("  batches {what}"), figure);
    }
    for message in BTreeSet::from_iter(refused.into_iter().filter_map(|(_, message)| message)) {
        report::row("    with", message);
    }
    let peak = resident.into_iter().fold(0.0, f64::max);
    report::row("  the node, at most", format!("{peak:.0} MB"));
    Ok(())
}

/// Any failure but a plain "try again" fails the run.
async fn call(client: &Client, contents: &[Bytes], began: Instant) -> Result<Vec<Answer>> {
    let mut answers = Vec::new();
    while answers.is_empty() || (answers.len() < MOST_REQUESTS && began.elapsed() < TIME) {
        let sent = Instant::now();
        let refusal = client.append(notes(contents)).await.err();
        answers.push((sent.elapsed(), refusal.as_ref().map(|error| error.message.clone())));
        if let Some(error) = refusal {
            let is_clear = error.code == Code::ResourceExhausted
                && error.message.to_lowercase().contains("try again");
            ensure!(is_clear, "a caller was told {:?}: {error}", error.code);
            sleep(PAUSE_AFTER_REFUSAL).await;
        }
    }
    Ok(answers)
}
