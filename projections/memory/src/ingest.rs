//! `ingest_agent_output`: keeps an output as a source, and draws candidates from it for review.

use std::sync::Arc;

use deedlog_command::{Caller, Error};
use deedlog_events::memory::*;
use deedlog_proto::{IngestRequest, IngestResponse};
use deedlog_store::Detail;

use super::index::Keys;
use super::input::{self, MAX_TEXT_CHARS};
use crate::Memory;
use crate::caller::MemoryCaller;
use crate::command::{Draft, Locking, Repeat};
use crate::states::first_state;

const MAX_CONTENT_CHARS: usize = 500_000;
const MAX_CANDIDATES: usize = 200;
/// How much of an output `propose_memory` proposes.
const SUMMARY_CHARS: usize = 2000;

impl Memory {
    pub async fn ingest(
        self: &Arc<Self>,
        caller: &Caller,
        request: IngestRequest,
    ) -> Result<IngestResponse, Error> {
        let caller = MemoryCaller::new(caller, request.identity)?;
        let mut warnings = Vec::new();
        let mut texts = Texts {
            text: input::required("content", &request.content, MAX_CONTENT_CHARS)?,
            ..input::texts(&request.title, None, "")?
        };
        let output_type = input::label("output_type", &request.output_type, &mut warnings)?;
        let scope = caller.scope(
            input::label("domain", &request.domain, &mut warnings)?,
            input::label("sensitivity", &request.sensitivity, &mut warnings)?,
        );
        let inputs = Inputs {
            has_secret: input::has_secret(&texts),
            source: Source::External,
            ..caller.inputs(&scope)
        };
        if texts.title.is_empty() {
            texts.title = input::title_for(&texts.text);
        }
        let summary = request.propose_memory.then(|| {
            let start: String = texts.text.chars().take(SUMMARY_CHARS).collect();
            (
                MemoryType::ArtifactSummary,
                Texts {
                    title: texts.title.clone(),
                    quote: start.clone(),
                    text: start,
                    ..Texts::default()
                },
            )
        });
        let mut candidates: Vec<_> =
            summary.into_iter().chain(texts.text.lines().filter_map(candidate)).collect();
        let mut seen = std::collections::HashSet::new();
        candidates.retain(|(memory_type, texts)| seen.insert((*memory_type, texts.text.clone())));
        if candidates.len() > MAX_CANDIDATES {
            warnings.push(format!("only the first {MAX_CANDIDATES} of {} candidates were drawn; the source is kept whole", candidates.len()));
            candidates.truncate(MAX_CANDIDATES);
        }

        let keys = Keys::of(&scope, &texts.text, true);
        let text = texts.text.clone();
        let locking = Locking::Adding(keys.all());
        let recorded = self.record_command(
            &caller,
            Repeat {
                command: Command::IngestAgentOutput,
                idempotency_key: &request.idempotency_key,
                about: None,
                text,
            },
            locking,
            move |reader, rules| {
                let mut facts =
                    reader.caller.decided(Command::IngestAgentOutput, None, rules, inputs.clone());
                if facts.outcome == Outcome::Rejected {
                    return Ok(Draft::bare(facts));
                }
                if let Some(known) = reader.duplicate(&keys, &scope, |_| true)? {
                    let first =
                        MemoryEvent::of(&reader.ledger.get(known.created.0, Detail::Facts)?.record);
                    facts.reasons.push(Reason::DuplicateOfExistingMemory);
                    return Ok(Draft::bare(MemoryEvent {
                        memory: Some(known.state.id),
                        handed: first.map(|first| first.handed).unwrap_or_default(),
                        ..facts
                    }));
                }
                let new = |prefix, memory_type| State {
                    memory_type,
                    source_type: SourceType::GeneratedArtifact,
                    ..first_state(input::new_id(prefix), scope.clone(), Outcome::ReviewRequired)
                };
                let artifact = State {
                    artifact: Some(output_type),
                    ..new("art", MemoryType::ArtifactSummary)
                };
                // Each candidate is an entry of its own, so that each can be erased alone.
                let draw = |(memory_type, texts): &(MemoryType, Texts)| {
                    Draft::adding(
                        facts.clone(),
                        State { drawn_from: Some(artifact.id.clone()), ..new("mem", *memory_type) },
                        texts.clone(),
                    )
                };
                let mut drafts: Vec<Draft> = candidates.iter().map(draw).collect();
                facts.handed = drafts
                    .iter()
                    .filter_map(|draft| Some((draft.facts.memory.clone()?, 1)))
                    .collect();
                drafts.insert(0, Draft::adding(facts, artifact, texts.clone()));
                Ok(drafts)
            },
        );
        let seq = recorded.await?;
        let response = self.read(&caller, move |reader| reader.ingest_response(seq)).await?;
        Ok(IngestResponse { warnings, ..response })
    }
}

/// A line such as `Decision: …` or `- **TODO:** …`.
fn candidate(line: &str) -> Option<(MemoryType, Texts)> {
    let bare = line.trim_start_matches(|char: char| {
        char.is_whitespace() || char.is_ascii_digit() || "-*+#>.)•_".contains(char)
    });
    let (label, text) =
        bare.strip_prefix("[ ]").map(|task| ("todo", task)).or_else(|| bare.split_once(':'))?;
    let memory_type = match label.trim_end_matches(['*', '_', ' ']).to_lowercase().as_str() {
        "decision" | "decided" => MemoryType::Decision,
        "todo" | "to do" | "to-do" | "action" | "action item" | "next step" | "follow up"
        | "follow-up" | "open loop" | "question" | "open question" | "blocker" => {
            MemoryType::OpenLoop
        }
        "preference" => MemoryType::Preference,
        "commitment" => MemoryType::Commitment,
        "constraint" => MemoryType::Constraint,
        "fact" | "remember" | "finding" | "lesson" => MemoryType::Semantic,
        _ => return None,
    };
    let cut = |text: &str| text.trim().chars().take(MAX_TEXT_CHARS).collect::<String>();
    let text = cut(text.trim_start_matches(['*', '_']));
    (!text.is_empty()).then(|| {
        (
            memory_type,
            Texts { title: input::title_for(&text), text, quote: cut(line), ..Texts::default() },
        )
    })
}
