//! LoCoMo through the memory service: a user for each conversation, and a memory for each turn.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use deedlog_client::Client;
use deedlog_client::proto::{CommitMemoryRequest, ConfirmMemoryRequest, ContextPackRequest};
use serde::Deserialize;

use crate::data::{self, Query};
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

pub(super) async fn run(folder: &Path) -> Result<()> {
    let turns: Vec<Turn> = data::read(&folder.join("locomo-turns.jsonl"))?;
    let queries: Vec<Query> = data::read(&folder.join("locomo-queries.jsonl"))?;
    let node = Scratch::new()?.serve().await?;
    let (mut stopped, mut sum) = (Stopped::default(), 0.0);
    for conversation in BTreeSet::from_iter(turns.iter().map(|turn| &turn.conversation)) {
        let client = Client::tcp(&node.url().await?, Some(&node.agent_key(conversation).await?))?;
        let mut turn_of = HashMap::new();
        for turn in turns.iter().filter(|turn| turn.conversation == *conversation) {
            if let Some(memory) = remember(&client, turn, &mut stopped).await? {
                turn_of.entry(memory).or_insert(turn.id.as_str());
            }
        }
        for query in queries.iter().filter(|query| query.conversation == *conversation) {
            let request = ContextPackRequest {
                query: query.query.clone(),
                max_items: Some(10),
                ..ContextPackRequest::default()
            };
            let pack = client.context_pack(request).await?.relevant_memories;
            let found: Option<Vec<&str>> =
                pack.iter().map(|memory| turn_of.get(&memory.id).copied()).collect();
            sum += measure::recall(&query.relevant, &found.context("another user's memory")?);
        }
    }
    let what = format!("recall@10, LoCoMo: {} turns, {} questions", turns.len(), queries.len());
    report::row(what, format!("{:.3}", sum / queries.len() as f64));
    report::share("turns rejected as secrets", stopped.as_secret, turns.len());
    report::share("turns held as contradictions", stopped.as_contradiction, turns.len());
    Ok(())
}

/// The id of the turn's memory, unless it was rejected. One that is held is confirmed.
async fn remember(client: &Client, turn: &Turn, stopped: &mut Stopped) -> Result<Option<String>> {
    let request = CommitMemoryRequest {
        title: turn.id.clone(),
        canonical_text: turn.text.clone(),
        ..CommitMemoryRequest::default()
    };
    let mut decision = client.commit_memory(request).await?;
    if decision.reasons.iter().any(|reason| reason == "unsafe_secret_storage") {
        stopped.as_secret += 1;
        return Ok(None);
    }
    if let Some(confirmation_id) = decision.confirmation_id {
        stopped.as_contradiction += 1;
        let request =
            ConfirmMemoryRequest { confirmation_id, keep_both: true, ..Default::default() };
        decision = client.confirm_memory(request).await?;
    }
    ensure!(decision.status == "committed", "turn {} was not stored: {decision:?}", turn.id);
    Ok(decision.memory.map(|memory| memory.id))
}
