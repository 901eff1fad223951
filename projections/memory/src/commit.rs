//! `commit_memory`.

use std::sync::Arc;

use deedlog_command::{Caller, Error};
use deedlog_events::Id;
use deedlog_events::memory::*;
use deedlog_policy::memory::is_explicit;
use deedlog_proto::{CommitMemoryRequest, MemoryDecision};

use super::index::Keys;
use super::input::{self, DEFAULT_CONFIDENCE, MAX_QUERY_CHARS, MAX_TEXT_CHARS};
use super::reader::MAX_SUPERSEDED;
use crate::Memory;
use crate::caller::MemoryCaller;
use crate::command::{Draft, Locking, Repeat};
use crate::states::{first_state, has_expired, superseded};
use crate::view::Revision;

impl Memory {
    pub async fn commit(
        self: &Arc<Self>,
        caller: &Caller,
        request: CommitMemoryRequest,
    ) -> Result<MemoryDecision, Error> {
        let caller = MemoryCaller::new(caller, request.identity)?;
        let mut warnings = Vec::new();
        let mut texts = Texts {
            quote: input::text(
                "conversation_excerpt",
                &request.conversation_excerpt,
                MAX_TEXT_CHARS,
            )?,
            source_refs: input::list("source_refs", &request.source_refs, |source| {
                input::text("source_refs", source, MAX_QUERY_CHARS)
            })?,
            reason: input::text("rationale", &request.rationale, MAX_TEXT_CHARS)?,
            ..input::texts(&request.title, Some(&request.canonical_text), "")?
        };
        let has_secret = input::has_secret(&texts);
        if texts.title.is_empty() {
            texts.title = input::title_for(&texts.text);
        }
        let memory_type = input::label("memory_type", &request.memory_type, &mut warnings)?;
        let scope = caller.scope(
            input::label("domain", &request.domain, &mut warnings)?,
            input::label("sensitivity", &request.sensitivity, &mut warnings)?,
        );
        let source_type = input::label("source_type", &request.source_type, &mut warnings)
            .unwrap_or(SourceType::Other);
        let confidence = Some(request.confidence.unwrap_or(DEFAULT_CONFIDENCE))
            .filter(|confidence| (0.0..=1.0).contains(confidence));
        let confidence =
            confidence.ok_or_else(|| Error::Invalid("confidence must be from 0 to 1".into()))?;
        if request.contradiction_refs.len() > MAX_SUPERSEDED {
            return Err(Error::Invalid(format!(
                "contradiction_refs is over the limit of {MAX_SUPERSEDED} items"
            )));
        }
        let declared: Vec<Id> =
            request.contradiction_refs.iter().filter_map(|id| id.parse().ok()).collect();
        let inputs = Inputs {
            has_secret,
            explicit_intent: request.intent.is_empty()
                || is_explicit(&SourceType::normalise(&request.intent)),
            source: source_type.source(),
            source_refs: texts.source_refs.len() as u32,
            confidence,
            contradicts: !request.contradiction_refs.is_empty(),
            ..caller.inputs(&scope)
        };

        let keys = Keys::of(&scope, &texts.text, false);
        let MemoryScope { domain, sensitivity, .. } = scope;
        let text = texts.text.clone();
        let locking = Locking::Adding(keys.all());
        let answer = self.run_command(
            caller,
            Repeat {
                command: Command::CommitMemory,
                idempotency_key: &request.idempotency_key,
                about: None,
                text,
            },
            locking,
            move |reader, rules| {
                let contradicted = reader.contradicted(&keys, &scope, &declared, None)?;
                let inputs = Inputs {
                    contradicts: inputs.contradicts || !contradicted.is_empty(),
                    ..inputs.clone()
                };
                let contradicts =
                    superseded(&scope, contradicted).into_iter().map(|state| state.id).collect();
                let mut facts = reader.caller.decided(Command::CommitMemory, None, rules, inputs);
                if facts.outcome == Outcome::Rejected {
                    return Ok(Draft::bare(facts));
                }
                let state = State {
                    memory_type,
                    confidence,
                    source_type,
                    contradicts,
                    ..first_state(input::new_id("mem"), scope.clone(), facts.outcome)
                };
                // One that waits stands in only for another that would wait in the same way.
                let stands_in = |known: &Revision| {
                    [Status::Active, state.status].contains(&known.state.status)
                        && !has_expired(known)
                };
                let Some(known) =
                    reader.duplicate(&keys, &scope, stands_in)?.map(|known| known.state)
                else {
                    return Ok(vec![Draft::adding(facts, state, texts.clone())]);
                };
                if known.status == Status::Active && facts.outcome != Outcome::Committed {
                    facts.outcome = Outcome::Committed;
                    facts.reasons = Vec::new();
                }
                facts.reasons.push(Reason::DuplicateOfExistingMemory);
                facts.waiting = known.status.is_pending().then(|| known.id.clone());
                Ok(Draft::bare(MemoryEvent { memory: Some(known.id), ..facts }))
            },
        );
        let decision = answer.await?;
        if let Some(kept) = &decision.memory
            && (kept.domain != domain.as_str() || kept.sensitivity != sensitivity.as_str())
        {
            warnings.push(format!("this text is stored already, as {} and {}; forget that memory to store it with other labels", kept.domain, kept.sensitivity));
        }
        Ok(MemoryDecision { warnings, ..decision })
    }
}
