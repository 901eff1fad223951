//! Context packs by meaning when one user has very many memories, through `deedlog mcp`.

use std::fs;
use std::time::Instant;

use anyhow::{Result, ensure};
use deedlog_client::proto::CommitMemoryRequest;
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;

use super::memory::{OPENINGS, WRITERS, store};
use crate::mcp::Session;
use crate::measure::{Latencies, per_second};
use crate::options::Options;
use crate::prose::Prose;
use crate::report;
use crate::scratch::{Node, Scratch};

/// A memory, and a query that has none of its words.
const NEEDLE: (&str, &str) = ("I am allergic to peanuts.", "Which foods must be avoided?");

pub(super) async fn run(options: &Options) -> Result<()> {
    let scratch = options.keep.as_deref().map_or_else(Scratch::new, Scratch::kept)?;
    let memories = options.scaled(100_000);
    let began = Instant::now();
    let node = scratch.with_model(Some(&options.model))?.serve().await?;
    let filled = node.scratch.file(&format!("data/has-{memories}-memories"));
    if !filled.exists() {
        fill(&node, memories).await?;
        fs::write(filled, "")?;
        node.embedded().await?;
        let rate = per_second(memories, began.elapsed());
        report::row("memories committed and embedded", format!("{rate:.0} a second"));
    }
    node.embedded().await?;

    let mut agent = Session::stdio(node.scratch.deedlog(&["mcp"])?).await?;
    let pack = agent.call("context_pack", json!({ "query": NEEDLE.1 })).await?;
    ensure!(pack.to_string().contains(NEEDLE.0), "a memory was not found by its meaning: {pack}");
    let mut prose = Prose::new(usize::MAX);
    let packs = Latencies::of(options.scaled(1_000), async |_| {
        let query = format!("What does the user think of {}?", prose.words(4));
        let pack = agent.call("context_pack", json!({ "query": query })).await?;
        let is_whole = pack["relevant_memories"][0].is_object() && pack["warnings"][0].is_null();
        ensure!(is_whole, "a context pack is empty or went by words alone: {pack}");
        Ok(())
    });
    report::latency(format!("context_pack, {memories} memories"), &packs.await?);
    report::row("the node", node.resident()?);
    report::row("deedlog mcp", agent.resident()?);
    node.stop().await.map(drop)
}

/// Sentences of about 20 tokens. One that is there already is not stored again.
async fn fill(node: &Node, memories: usize) -> Result<()> {
    let sentence = |number: usize| {
        let opening = OPENINGS[number % OPENINGS.len()];
        format!("{opening} {} and {number}.", Prose::new(number).words(4))
    };
    let texts = std::iter::once(NEEDLE.0.to_owned()).chain((1..memories).map(sentence));
    let commits = stream::iter(texts).map(|canonical_text| {
        store(&node.client, CommitMemoryRequest { canonical_text, ..Default::default() })
    });
    commits.buffer_unordered(WRITERS).try_collect().await
}
