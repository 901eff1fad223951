//! A tool call's compensating calls, built from the entries of its stream.

use std::path::Path;

use deedlog_activity::view::{Row, Status};
use deedlog_chain::{Content, Entry};
use deedlog_events::call::{self, DecisionContent, IntentDecided, OutcomeContent};
use deedlog_events::origin::Source;
use deedlog_events::undo::{Unmasked, Verdict, *};
use deedlog_events::{Facts, content_of, without_middle};
use deedlog_proto::{UndoCall, UndoStep};
use deedlog_seal::{CannotOpen, Key, SealedText};
use deedlog_store::{Detail, ReadError, Reader};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::step::{self, with_verdict};
use crate::visibility::Visibility;

const BRIEF_CHARS: usize = 200;
const BRIEF_ITEMS: usize = 10;

/// What the record holds of one call.
#[derive(Default)]
pub(crate) struct RecordedCall {
    decided: Option<IntentDecided>,
    arguments: Option<Value>,
    result: Option<Value>,
    snapshot: Option<Value>,
    snapshot_facts: Option<ToolSnapshot>,
    sealed_snapshot: Option<SealedText>,
    /// These two are filled in by [`RecordedCall::unseal`] alone, which no plan calls.
    unmasked_snapshot: Option<Value>,
    unmasked: Unmasked,
    inverse: Option<(ToolInverse, Option<InverseContent>)>,
    finding: Option<Finding>,
    erased: bool,
}

fn parse(json: Option<Box<RawValue>>) -> Option<Value> {
    serde_json::from_str(json?.get()).ok()
}

fn open_json<T: serde::de::DeserializeOwned>(
    sealed: &SealedText,
    key: &Key,
) -> Result<T, CannotOpen> {
    serde_json::from_slice(&sealed.open(key)?).map_err(|_| CannotOpen)
}

fn response(entry: &Entry) -> Option<Value> {
    parse(content_of::<OutcomeContent>(entry)?.response)
}

impl RecordedCall {
    pub(crate) fn read(ledger: &Reader, row: &Row) -> Result<Self, ReadError> {
        let mut found = Self::default();
        let seqs = ledger.stream(&call::stream(&row.id), row.seq, usize::MAX)?;
        for seq in seqs.into_iter().filter(|seq| Some(*seq) != row.outcome_seq) {
            let entry = ledger.get(seq, Detail::Content)?;
            found.erased |= matches!(entry.content, Content::Erased { .. });
            if let Some(noted) = UndoNoted::of(&entry.record) {
                found.finding = Some(noted.finding);
            } else if entry.record.actor != row.actor {
                continue;
            } else if let Some(decided) = IntentDecided::of(&entry.record) {
                let arguments = || parse(content_of::<DecisionContent>(&entry)?.arguments);
                found.decided = Some(decided);
                found.arguments = found.arguments.or_else(arguments);
            } else if let Some(snapshot) = ToolSnapshot::of(&entry.record) {
                let content: OutcomeContent = content_of(&entry).unwrap_or_default();
                found.snapshot = parse(content.response);
                found.sealed_snapshot = content.unmasked;
                found.snapshot_facts = Some(snapshot);
            } else if let Some(inverse) = ToolInverse::of(&entry.record) {
                found.inverse = Some((inverse, content_of(&entry)));
            }
        }
        if let (Some((_, Some(content))), Some(seq)) = (&found.inverse, row.outcome_seq)
            && content.recipe.uses("result")
        {
            let entry = ledger.get(seq, Detail::Content)?;
            found.erased |= matches!(entry.content, Content::Erased { .. });
            found.result = response(&entry);
        }
        Ok(found)
    }

    /// Opens what was sealed, for the gateway that is to make the compensating calls.
    pub(crate) fn unseal(&mut self, wrapping_key: &Key) -> Result<(), CannotOpen> {
        if let Some(sealed) = &self.sealed_snapshot {
            self.unmasked_snapshot = Some(open_json(sealed, wrapping_key)?);
        }
        if let Some((_, Some(content))) = &mut self.inverse
            && let Some(sealed) = &content.sealed
        {
            self.unmasked = open_json(sealed, wrapping_key)?;
            content.states = std::mem::take(&mut self.unmasked.states);
        }
        Ok(())
    }

    /// Of a compensating call: the states that it left for the next.
    pub(crate) fn interim(self) -> Option<Vec<States>> {
        Some(self.inverse?.1?.states)
    }

    fn is_beyond_recipe(&self) -> bool {
        let found_nothing =
            self.snapshot_facts.as_ref().is_some_and(|it| !it.taken && !it.unanswered);
        match &self.inverse {
            Some((facts, _)) => facts.obstacle == Some(Obstacle::NoSnapshot) && found_nothing,
            None => self.snapshot_facts.is_none() || found_nothing,
        }
    }

    /// What is left to do, given the compensating calls so far, or else why nothing can be done.
    pub(crate) fn inverse(self, row: &Row, attempts: &[&Row]) -> Result<Inverse, Verdict> {
        let is_unwatched = row.source == Some(Source::Hook);
        match row.status {
            _ if is_unwatched && row.never_sent => return Err(Verdict::skipped("it never ran")),
            // A command that fails may have changed files all the same.
            Status::Success | Status::Error if is_unwatched => {
                return Err(Verdict::blocked(
                    Obstacle::NoSnapshot,
                    "no snapshot was taken around it",
                ));
            }
            Status::Error if row.source == Some(Source::Transcript) => {
                return Err(Obstacle::NoInverse.into());
            }
            Status::Success => {}
            Status::Error if self.inverse.is_some() => {}
            Status::Error => return Err(Verdict::skipped("the call failed")),
            Status::Running => {
                return Err(Verdict::blocked(Obstacle::OutcomeUnknown, "it is still running"));
            }
            _ => return Err(Obstacle::OutcomeUnknown.into()),
        }
        let (facts, content) = self.inverse.ok_or(Obstacle::NoInverse)?;
        let made = attempts.iter().filter(|attempt| attempt.status == Status::Success).count();
        if self.finding == Some(Finding::Undone) || made >= facts.calls.max(1) {
            return Err(Verdict::undone());
        }
        if let Some(obstacle) = facts.obstacle {
            return Err(match (obstacle, content.and_then(|content| content.problem)) {
                (_, None) => obstacle.into(),
                (Obstacle::NoInverse, Some(problem)) => Verdict::blocked(obstacle, problem),
                (_, Some(problem)) => {
                    Verdict::blocked(obstacle, format!("{}: {problem}", obstacle.describe()))
                }
            });
        }
        let missing = if self.erased { Obstacle::Erased } else { Obstacle::NoSnapshot };
        let (content, arguments) = content.zip(self.arguments).ok_or(missing)?;
        let fill = |calls: &[Invocation], document: &Value| {
            let filled = calls.iter().map(|call| call.fill(document));
            filled.collect::<Result<Vec<_>, _>>().map_err(|_| missing)
        };
        let mut document = document(arguments, self.result, self.snapshot);
        let masked_calls = fill(&content.recipe.undo, &document)?;
        let unmasked_parts = [
            ("arguments", self.unmasked.arguments),
            ("result", self.unmasked.result),
            ("snapshot", self.unmasked_snapshot),
        ];
        for (name, part) in unmasked_parts {
            if let Some(part) = part {
                document[name] = part;
            }
        }
        let recipe = self.unmasked.recipe.as_ref().unwrap_or(&content.recipe);
        let calls = fill(&recipe.undo, &document)?;
        let checks = fill(&recipe.checks, &document)?;
        let unsure = attempts.last().is_some_and(|last| {
            !matches!(last.status, Status::Success | Status::Error | Status::Blocked | Status::Held)
        });
        if unsure && checks.is_empty() {
            let how = "an earlier undo may have taken it back, and there is no read to tell by";
            return Err(Verdict::blocked(Obstacle::OutcomeUnknown, how));
        }
        let (project_id, organization_id) =
            self.decided.map(|call| (call.project_id, call.organization_id)).unwrap_or_default();
        let snapshot_tool =
            self.snapshot_facts.map(|it| it.tool).filter(|_| content.recipe.uses("snapshot"));
        let checks = checks.into_iter().zip(content.states).collect();
        Ok(Inverse {
            team: row.team.clone(),
            project_id,
            organization_id,
            snapshot_tool,
            calls,
            masked_calls,
            made,
            unsure,
            checks,
        })
    }

    /// What its undo does, for a person. It names a file only for one who `reads_content`.
    fn effect(&self, reads_content: bool) -> String {
        let recipe = self.inverse.as_ref().and_then(|(_, content)| Some(&content.as_ref()?.recipe));
        let arguments = self.arguments.as_ref().filter(|_| reads_content);
        let file =
            |key: &str| Some(cut(Path::new(arguments?[key].as_str()?).file_name()?.to_str()?));
        if let Some((source, destination)) = file("source").zip(file("destination")) {
            format!("move {destination} back to {source}")
        } else if recipe.is_some_and(|recipe| recipe.uses("snapshot")) {
            let file = file("path").or_else(|| file("file_path"));
            file.map_or("put back what was there before".into(), |file| {
                format!("put back what {file} held before")
            })
        } else {
            "reverse what it did".into()
        }
    }

    pub(crate) fn step(
        mut self,
        row: &Row,
        attempts: &[&Row],
        visibility: &Visibility,
    ) -> UndoStep {
        // An agent reads its own calls, but a snapshot may hold what it could not have read itself.
        let reads_content = visibility.reads_content;
        let reads_snapshots = visibility.reads_content && visibility.only.is_none();
        if let Some((_, Some(content))) = self.inverse.as_mut().filter(|_| !reads_content) {
            content.problem = None;
        }
        let succeeded = attempts.iter().filter(|attempt| attempt.status == Status::Success);
        let mut step = UndoStep {
            server_id: self
                .decided
                .as_ref()
                .and_then(|call| call.server_id.clone())
                .map(String::from),
            subject: self.arguments.as_ref().filter(|_| reads_content).and_then(subject_of),
            undone_by: succeeded.map(|attempt| attempt.id.clone()).collect(),
            ..step::of_row(row)
        };
        let effect = self.effect(reads_content);
        let was_changed = self.finding == Some(Finding::ChangedSince);
        let has_no_undo = self.is_beyond_recipe()
            && (row.source != Some(Source::Hook) || row.imported_as.is_some());
        let inverse = match self.inverse(row, attempts) {
            Ok(inverse) => inverse,
            Err(verdict) => {
                let beyond_recipe = has_no_undo && verdict.status == StepStatus::Blocked;
                return with_verdict(UndoStep { beyond_recipe, ..step }, verdict);
            }
        };
        for call in inverse.masked_calls.into_iter().skip(inverse.made) {
            let arguments_json = reads_snapshots.then(|| brief(call.arguments.into()).to_string());
            step.calls.push(UndoCall { tool_name: call.tool, arguments_json });
        }
        let tools: Vec<&str> = step.calls.iter().map(|call| call.tool_name.as_str()).collect();
        let effect = format!("{effect}, with {}", tools.join(", then "));
        step.effect = Some(effect.clone());
        let verdict = match attempts.last() {
            _ if was_changed => Obstacle::ChangedSince.into(),
            Some(last) if last.status == Status::Held => {
                step.approval_id = Some(last.id.clone());
                Verdict::new(StepStatus::Held, "it was held for approval")
            }
            Some(last) if matches!(last.status, Status::Error | Status::Blocked) => Verdict::new(
                StepStatus::Failed,
                format!("the last try failed; see call {}", last.id),
            ),
            _ => Verdict::ready(effect),
        };
        with_verdict(step, verdict)
    }
}

/// What a call with these arguments is about.
pub(crate) fn subject_of(arguments: &Value) -> Option<String> {
    first_text(arguments).map(cut)
}

fn first_text(value: &Value) -> Option<&str> {
    match value {
        Value::Array(items) => items.iter().find_map(first_text),
        // Callers write members in any order, and a file's text says less than its name.
        Value::Object(members) => ["path", "file_path", "source", "command", "name"]
            .iter()
            .filter_map(|name| members.get(*name))
            .chain(members.values())
            .find_map(first_text),
        other => other.as_str(),
    }
}

fn cut(text: &str) -> String {
    without_middle(text, BRIEF_CHARS)
}

fn brief(value: Value) -> Value {
    match value {
        Value::String(text) => cut(&text).into(),
        Value::Array(items) => {
            let more = (items.len() > BRIEF_ITEMS).then(|| "…".into());
            items.into_iter().take(BRIEF_ITEMS).map(brief).chain(more).collect()
        }
        Value::Object(members) => {
            members.into_iter().map(|(name, member)| (name, brief(member))).collect()
        }
        plain => plain,
    }
}
