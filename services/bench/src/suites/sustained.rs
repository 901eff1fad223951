//! Tool calls as fast as the node takes them, for long enough that it must compact.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use deedlog_client::proto::SummarizeActivityRequest;

use crate::measure::{per_second, sampling};
use crate::options::Options;
use crate::report;
use crate::scratch::Scratch;
use crate::tool_calls::Publisher;

const TIME: Duration = Duration::from_secs(60);
/// More than any node takes in that time.
const MOST_CALLS: usize = 30_000_000;
/// Of the samples of the node's status, so many make up a stretch of about five seconds.
const STRETCH: usize = 50;

pub(super) async fn run(options: &Options) -> Result<()> {
    small_calls(options).await?;
    super::agent_calls::run(options).await
}

async fn small_calls(options: &Options) -> Result<()> {
    let node = Scratch::new()?.serve().await?;
    let most = options.scaled(MOST_CALLS);
    let publisher = Publisher::new(&node, most).await?;
    let began = Instant::now();
    let publishing = publisher.publish(most, TIME.mul_f64(options.scale));
    let (latencies, samples) = sampling(publishing, async || {
        let status = node.status().await?;
        let folded = status.projections.iter().map(|view| view.seq).min().unwrap_or_default();
        Ok((Instant::now(), status.size, status.size.saturating_sub(folded)))
    })
    .await?;
    let appended = began.elapsed();
    node.settle().await?;
    let indexed = began.elapsed();
    let entries = 2 * publisher.published();

    let summary = node.client.summarize_activity(SummarizeActivityRequest::default()).await?;
    let calls = summary.by_type.iter().find(|rows| rows.name == "tool_call").map(|rows| rows.count);
    ensure!(calls == Some(entries as u64 / 2), "{entries} entries made {calls:?} rows");

    let what = format!("{entries} entries in {:.0} s, acknowledged", appended.as_secs_f64());
    report::row(what, format!("{:.0} entries/s", per_second(entries, appended)));
    report::row("  and indexed", format!("{:.0} entries/s", per_second(entries, indexed)));
    let rates = samples.iter().zip(samples.iter().skip(STRETCH));
    let rates = rates.map(|(from, to)| per_second((to.1 - from.1) as usize, to.0 - from.0));
    if let Some(slowest) = rates.reduce(f64::min) {
        report::row("  in the slowest five seconds or so", format!("{slowest:.0} entries/s"));
    }
    let longest = latencies.percentile_ms(100);
    report::row("a batch of 1,000", format!("{latencies}, {longest:.0} ms at most"));
    let lag = samples.iter().map(|sample| sample.2).max().unwrap_or_default();
    let after = (indexed - appended).as_secs_f64();
    report::row("the projections' greatest lag", format!("{lag} entries"));
    report::row("  they catch up after the last append in", format!("{after:.2} s"));
    report::row("the node", node.resident()?);
    Ok(())
}
