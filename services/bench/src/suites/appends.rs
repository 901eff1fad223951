//! The same appends to deedlog and to each peer. All acknowledge only what is synced.

use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use deedlog_client::proto::AppendRequest;
use deedlog_client::proto::ledger_client::LedgerClient;
use tonic::metadata::AsciiMetadataValue;
use tonic::transport::Endpoint;

use crate::load::{CONTENT_BYTES, Load, Timing, notes};
use crate::measure::Latencies;
use crate::options::Options;
use crate::peers::Store;
use crate::plot::Panel;
use crate::report;
use crate::scratch::Scratch;

pub(super) async fn run(options: &Options) -> Result<()> {
    bare_syncs(options.scaled(2_000)).await?;
    for load in Load::usual(options, [5_000, 500, 100]) {
        report::row(load, "");
        let contents = load.contents();
        let own = deedlog(load, &contents).await?;
        let mut bars = vec![("deedlog".to_owned(), own)];
        if load.batch == 1 {
            let timing = deedlog_by_requests(load, &contents).await?;
            report::row("  deedlog, a request each", &timing);
            bars.push(("deedlog, a request each".to_owned(), timing.rate));
        }
        for store in Store::all_for(load).filter(|_| !options.alone) {
            let (timing, held) = store.append(load, &contents).await.context(store)?;
            ensure!(held == load.events() as u64, "{store} holds {held} of {}", load.events());
            let ratio = own / timing.rate;
            report::row(format!("  {store}"), format!("{timing}; deedlog is {ratio:.2} ×"));
            bars.push((store.to_string(), timing.rate));
        }
        let title = format!("{load}: synced events a second (more is better)");
        options.panels.borrow_mut().push(Panel { title, decimals: 0, bars });
    }
    Ok(())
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

/// Gives its events a second.
async fn deedlog(load: Load, contents: &[Bytes]) -> Result<f64> {
    let node = Scratch::new()?.serve().await?;
    let writers = node.publishers(load.writers).await?;
    let before = node.status().await?;
    let timing = load.drive(&writers, contents, async |client, contents| {
        Ok(client.append(notes(contents)).await.map(drop)?)
    });
    let timing = timing.await?;
    let after = node.status().await?;

    let held = after.size - before.size;
    let events = load.events();
    ensure!(held == events as u64, "deedlog holds {held} of {events}");
    let per_sync = events as f64 / (after.syncs - before.syncs) as f64;
    report::row("  deedlog", format!("{timing}; {per_sync:.1} events a sync"));
    Ok(timing.rate)
}

/// With `Ledger/Append` on the generated client, as UmaDB is driven. deedlog's own client keeps a stream open.
async fn deedlog_by_requests(load: Load, contents: &[Bytes]) -> Result<Timing> {
    let node = Scratch::new()?.serve().await?;
    let key: AsciiMetadataValue = node.publisher_key().await?.parse()?;
    let endpoint = Endpoint::from_shared(node.url().await?)?;
    let writers = load.connect(async || Ok(LedgerClient::new(endpoint.connect().await?))).await?;
    let before = node.status().await?.size;
    let timing = load.drive(&writers, contents, async |client, contents| {
        let mut request = tonic::Request::new(AppendRequest { events: notes(contents) });
        request.metadata_mut().insert("x-api-key", key.clone());
        Ok(client.clone().append(request).await.map(drop)?)
    });
    let timing = timing.await?;
    let held = node.status().await?.size - before;
    ensure!(held == load.events() as u64, "deedlog holds {held} of {}", load.events());
    Ok(timing)
}
