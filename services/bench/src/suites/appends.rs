//! Appends over the node's socket. Each is acknowledged only when it is synced.

use std::fs::File;
use std::io::Write;
use std::time::Instant;

use anyhow::{Result, ensure};
use deedlog_client::proto::NewEvent;
use futures::future::try_join_all;

use crate::measure::{Latencies, per_second};
use crate::prose::Prose;
use crate::scratch::Scratch;
use crate::{Options, report};

const CONTENT_BYTES: usize = 600;

pub(super) async fn run(options: &Options) -> Result<()> {
    bare_syncs(options.scaled(2_000)).await?;
    append("1 writer, single events", 1, options.scaled(5_000), 1).await?;
    append("64 writers, single events", 64, options.scaled(1_000), 1).await?;
    append("4 writers, batches of 1,000", 4, options.scaled(100), 1_000).await
}

/// The floor under every figure that includes a sync.
async fn bare_syncs(count: usize) -> Result<()> {
    let scratch = Scratch::new()?;
    let mut file = File::create(scratch.file("synced"))?;
    let syncs = Latencies::of(count, async |_| {
        file.write_all(&[1; CONTENT_BYTES])?;
        Ok(file.sync_data()?)
    });
    report::latency("this disk: append to a file and fdatasync", &syncs.await?);
    Ok(())
}

async fn append(what: &str, writers: usize, requests: usize, batch: usize) -> Result<()> {
    let node = Scratch::new()?.serve().await?;
    let mut prose = Prose::new(0);
    let mut note = || NewEvent {
        kind: "custom.note".into(),
        content: prose.bytes(CONTENT_BYTES).into(),
        ..NewEvent::default()
    };
    let events = writers * requests * batch;
    let notes: Vec<NewEvent> = (0..events).map(|_| note()).collect();

    let (client, before, began) = (&node.client, node.status().await?, Instant::now());
    let writing = notes.chunks(requests * batch).map(|own| {
        Latencies::of(requests, async move |number| {
            client.append(own[number * batch..][..batch].to_vec()).await?;
            Ok(())
        })
    });
    let latencies = Latencies::merge(try_join_all(writing).await?);
    let (rate, after) = (per_second(events, began.elapsed()), node.status().await?);

    ensure!(after.size - before.size >= events as u64, "acknowledged events are missing");
    let per_sync = events as f64 / (after.syncs - before.syncs) as f64;
    report::row(what, format!("{rate:.0} events/s, {per_sync:.1} events a sync"));
    report::latency("  each request", &latencies);
    Ok(())
}
