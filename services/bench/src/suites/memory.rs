//! Commits and context packs when one user has very many memories.

use std::time::Instant;

use anyhow::{Result, ensure};
use deedlog_client::Client;
use deedlog_client::proto::{CommitMemoryRequest, ContextPackRequest};
use futures::{StreamExt, TryStreamExt, stream};

use crate::measure::{Latencies, per_second};
use crate::options::Options;
use crate::prose::Prose;
use crate::report;
use crate::scratch::Scratch;

pub(super) const WRITERS: usize = 32;
pub(super) const OPENINGS: [&str; 5] =
    ["The user prefers", "The project uses", "The team decided on", "The user is", "We met about"];

pub(super) async fn run(options: &Options) -> Result<()> {
    let node = Scratch::new()?.serve().await?;
    let client = &node.client;
    let memories = options.scaled(100_000);
    let began = Instant::now();
    let commits = stream::iter(0..memories).map(|number| commit(client, number));
    commits.buffer_unordered(WRITERS).try_collect::<()>().await?;
    node.settle().await?;
    let rate = per_second(memories, began.elapsed());
    report::row(format!("{memories} memories, {WRITERS} writers"), format!("{rate:.0} commits/s"));

    let count = options.scaled(1_000);
    let commits = Latencies::of(count, async |number| commit(client, memories + number).await);
    report::latency("a commit", &commits.await?);
    let mut prose = Prose::new(usize::MAX);
    let packs = Latencies::of(count, async |_| {
        let query = format!("What does the user think of {}?", prose.words(4));
        let pack = client.context_pack(ContextPackRequest { query, ..Default::default() }).await?;
        ensure!(!pack.relevant_memories.is_empty(), "a context pack is empty");
        Ok(())
    });
    report::latency("a context pack", &packs.await?);
    report::row("the node", node.resident()?);
    Ok(())
}

pub(super) async fn commit(client: &Client, number: usize) -> Result<()> {
    let mut prose = Prose::new(number);
    let request = CommitMemoryRequest {
        title: prose.words(3),
        canonical_text: format!("{} {}.", OPENINGS[number % OPENINGS.len()], prose.words(15)),
        ..CommitMemoryRequest::default()
    };
    store(client, request).await
}

pub(super) async fn store(client: &Client, request: CommitMemoryRequest) -> Result<()> {
    let decision = client.commit_memory(request).await?;
    ensure!(decision.status == "committed", "a memory was not stored: {decision:?}");
    Ok(())
}
