//! LoCoMo through the memory tools on `/mcp`: a user for each conversation, and a memory for each turn.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde_json::json;

use crate::data::{self, Query};
use crate::mcp::Session;
use crate::scratch::Scratch;
use crate::{measure, report};

#[derive(Deserialize)]
struct Turn {
    conversation: String,
    id: String,
    text: String,
}

#[derive(Default)]
struct Stopped {
    as_secret: usize,
    as_contradiction: usize,
}

pub(super) async fn run(folder: &Path, model: &str) -> Result<()> {
    let turns: Vec<Turn> = data::read(&folder.join("locomo-turns.jsonl"))?;
    let queries: Vec<Query> = data::read(&folder.join("locomo-queries.jsonl"))?;
    let (by_words, stopped) = recall(&turns, &queries, None).await?;
    let (with_model, _) = recall(&turns, &queries, Some(model)).await?;
    let what = format!("recall@10, LoCoMo: {} turns, {} questions", turns.len(), queries.len());
    report::recall(what, by_words, with_model);
    report::share("turns rejected as secrets", stopped.as_secret, turns.len());
    report::share("turns held as contradictions", stopped.as_contradiction, turns.len());
    Ok(())
}

async fn recall(turns: &[Turn], queries: &[Query], model: Option<&str>) -> Result<(f64, Stopped)> {
    let node = Scratch::new()?.with_model(model)?.serve().await?;
    let mut stopped = Stopped::default();
    let mut sum = 0.0;
    for conversation in BTreeSet::from_iter(turns.iter().map(|turn| &turn.conversation)) {
        let mut agent =
            Session::http(&node.url().await?, &node.agent_key(conversation).await?).await?;
        let mut turn_of = HashMap::new();
        for turn in turns.iter().filter(|turn| turn.conversation == *conversation) {
            if let Some(memory) = remember(&mut agent, turn, &mut stopped).await? {
                turn_of.entry(memory).or_insert(turn.id.as_str());
            }
        }
        node.embedded().await?;
        for query in queries.iter().filter(|query| query.conversation == *conversation) {
            let pack = agent
                .call("context_pack", json!({ "query": query.query, "max_items": 10 }))
                .await?;
            let memories =
                pack["relevant_memories"].as_array().context("the pack lists nothing")?;
            let found: Option<Vec<&str>> = memories
                .iter()
                .map(|memory| turn_of.get(memory["id"].as_str()?).copied())
                .collect();
            sum += measure::recall(&query.relevant, &found.context("another user's memory")?);
        }
    }
    Ok((sum / queries.len() as f64, stopped))
}

/// The id of the turn's memory, unless it was rejected. One that is held is confirmed.
async fn remember(
    agent: &mut Session,
    turn: &Turn,
    stopped: &mut Stopped,
) -> Result<Option<String>> {
    let request = json!({ "title": turn.id, "canonical_text": turn.text });
    let mut decision = agent.call("commit_memory", request).await?;
    if decision["reasons"][0] == "unsafe_secret_storage" {
        stopped.as_secret += 1;
        return Ok(None);
    }
    if let Some(confirmation_id) = decision["confirmation_id"].as_str() {
        stopped.as_contradiction += 1;
        let request = json!({ "confirmation_id": confirmation_id, "keep_both": true });
        decision = agent.call("confirm_memory", request).await?;
    }
    ensure!(decision["status"] == "committed", "turn {} was not stored: {decision}", turn.id);
    Ok(decision["memory"]["id"].as_str().map(str::to_owned))
}
