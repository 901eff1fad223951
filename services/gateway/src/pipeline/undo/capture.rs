//! What is recorded round a call that has a recipe, so that it can be undone later.

use deedlog_chain::MAX_CONTENT_BYTES;
use deedlog_client::proto::NewEvent;
use deedlog_events::call::{self, Class, OutcomeContent};
use deedlog_events::undo::{Unmasked, *};
use deedlog_events::{Facts, encode_content};
use futures::future::join_all;
use serde_json::value::to_raw_value;
use serde_json::{Value, json};

use crate::catalog::Tool;
use crate::pipeline::record::record;
use crate::pipeline::state::{RecipeTarget, ResourceLocks, digest, error_of, lock_resources};
use crate::request::Request;
use crate::{Caller, Gateway, recorder, sealing};

const PROBLEM_CHARS: usize = 500;

type CaptureError = (Obstacle, Option<String>);

/// What was read before a call. Other calls on the same state wait until it is dropped.
pub(in crate::pipeline) struct Capture<'a> {
    target: RecipeTarget<'a>,
    call_id: &'a str,
    recipe: &'a Recipe,
    arguments: Value,
    /// Unmasked, where the recipe has one.
    snapshot: Option<Result<Value, String>>,
    /// Whether the record can give the snapshot back as it was, from its text or by unsealing it.
    is_snapshot_whole: bool,
    /// For each check, where it could be read.
    before: Vec<Option<String>>,
    locks: Result<ResourceLocks, String>,
}

impl Gateway {
    /// Takes and records the snapshot. Nothing that goes wrong here stops the call.
    pub(in crate::pipeline) async fn capture<'a>(
        &self,
        caller: &'a Caller,
        tool: &'a Tool,
        request: &Request,
        call_id: &'a str,
    ) -> Option<Capture<'a>> {
        let is_wanted = tool.class != Class::Read && request.undoes.is_none();
        let recipe = tool.config.recipe.as_ref().filter(|_| is_wanted)?;
        let target = RecipeTarget::of_call(caller, tool, request);
        let known = document(request.arguments.clone(), None, None);
        // A check that draws on the result can be read only afterwards.
        let checks: Vec<_> = recipe.checks.iter().map(|read| read.fill(&known).ok()).collect();
        let resources = checks.iter().flatten().map(|read| target.resource(read)).collect();
        let locks = lock_resources(resources).await;

        let snapshot_read = recipe.snapshot.as_ref().map(|read| read.fill(&known));
        let mut reads: Vec<&Invocation> =
            snapshot_read.iter().flatten().chain(checks.iter().flatten()).collect();
        reads.dedup();
        let answers = join_all(reads.iter().map(|read| self.read_state(&target, read))).await;
        let answer_to = |read| reads.iter().position(|asked| *asked == read).map(|at| &answers[at]);
        let before = checks.iter().map(|read| {
            let read = read.as_ref()?;
            Some(digest(read, answer_to(read)?.as_ref().ok()?))
        });
        let before = before.collect();
        let mut snapshot = snapshot_read.as_ref().map(|read| {
            read.as_ref().map_err(ToString::to_string)?;
            let answer = answers[0].clone()?;
            error_of(&answer).map(str::to_owned).map_or(Ok(answer), Err)
        });
        let mut is_snapshot_whole = true;
        if let (Some(read), Some(answer)) = (&recipe.snapshot, &mut snapshot) {
            let was_answered =
                snapshot_read.as_ref().is_some_and(Result::is_ok) && answers[0].is_ok();
            match self.record_snapshot(caller, call_id, read, answer, was_answered).await {
                Ok(is_whole) => is_snapshot_whole = is_whole,
                Err(error) => *answer = Err(format!("it could not be recorded: {error}")),
            }
        }
        let arguments = request.arguments.clone();
        Some(Capture {
            target,
            call_id,
            recipe,
            arguments,
            snapshot,
            is_snapshot_whole,
            before,
            locks,
        })
    }

    /// Readers get it masked, and an undo gets it from a sealed copy. Says whether an undo can.
    async fn record_snapshot(
        &self,
        caller: &Caller,
        call_id: &str,
        read: &Invocation,
        answer: &Result<Value, String>,
        was_answered: bool,
    ) -> Result<bool, deedlog_client::Error> {
        let mut masked = answer.as_ref().ok().cloned();
        let has_secret = masked.as_mut().is_some_and(|response| self.masker.json(response));
        let mut content = OutcomeContent {
            response: masked.and_then(|response| to_raw_value(&response).ok()),
            error: answer.as_ref().err().map(|problem| self.problem(problem)),
            ..OutcomeContent::default()
        };
        if has_secret && let Ok(unmasked) = answer {
            content.unmasked = Some(sealing::seal(caller, call_id, unmasked).await?);
        }
        if encode_content(&content).len() > MAX_CONTENT_BYTES {
            content.unmasked = None;
        }
        let facts = ToolSnapshot {
            tool: read.tool.clone(),
            taken: answer.is_ok(),
            unanswered: !was_answered,
            has_secret,
        };
        record(caller, vec![on_stream(call_id, &facts, &content)]).await?;
        Ok(!has_secret || content.unmasked.is_some())
    }

    /// The event that says how a call is undone, once its state has been read again. `result` is that
    /// of a call that succeeded. One that failed gets an event only if it has changed something.
    pub(in crate::pipeline) async fn inverse_event(
        &self,
        capture: &Capture<'_>,
        result: Option<Value>,
    ) -> Option<NewEvent> {
        let calls = capture.recipe.undo.len();
        let inverted = match result {
            _ if calls == 0 => return None,
            Some(result) if result["resultType"] == "input_required" => return None,
            Some(result) => self.invert(capture, result).await,
            None if self.has_changed(capture).await => {
                Err((Obstacle::OutcomeUnknown, Some("it failed, yet its state changed".into())))
            }
            None => return None,
        };
        let (obstacle, content) = match inverted {
            Ok(content) => (None, content),
            Err((obstacle, problem)) => {
                let problem = problem.map(|problem| self.problem(&problem));
                (Some(obstacle), InverseContent { problem, ..InverseContent::default() })
            }
        };
        Some(on_stream(capture.call_id, &ToolInverse { calls, obstacle }, &content))
    }

    async fn has_changed(&self, capture: &Capture<'_>) -> bool {
        let known = document(capture.arguments.clone(), None, None);
        let reads: Vec<_> = capture.recipe.checks.iter().map(|read| read.fill(&known)).collect();
        let checks = reads.iter().zip(&capture.before);
        let checks =
            checks.filter_map(|(read, before)| Some((read.as_ref().ok()?, Some(before.clone()?))));
        let states = self.states_now(&capture.target, checks.collect()).await.unwrap_or_default();
        states.iter().any(|states| states.before.as_ref() != Some(&states.after))
    }

    async fn invert(
        &self,
        capture: &Capture<'_>,
        result: Value,
    ) -> Result<InverseContent, CaptureError> {
        let Capture { target, recipe, .. } = capture;
        let needed = capture.snapshot.clone().filter(|_| recipe.uses("snapshot")).transpose();
        let snapshot = needed.map_err(|problem| (Obstacle::NoSnapshot, Some(problem)))?;
        let whole = document(capture.arguments.clone(), Some(result), snapshot);
        let fill = |calls: &[Invocation], document: &Value| {
            calls.iter().map(|call| call.fill(document)).collect::<Result<Vec<_>, _>>()
        };
        let fill_all =
            |document: &Value| Ok((fill(&recipe.undo, document)?, fill(&recipe.checks, document)?));
        let (undo, checks) = fill_all(&whole)
            .map_err(|missing: Unresolved| (Obstacle::NoInverse, Some(missing.to_string())))?;

        // The undo is built from the record. What that cannot give the same calls from is sealed.
        let gives_the_same = |document: &Value| {
            fill_all(document).is_ok_and(|same| same.0 == undo && same.1 == checks)
        };
        let mut unmasked = Unmasked::default();
        if !self.is_recorded_well_enough(&whole, "arguments", gives_the_same) {
            unmasked.arguments = Some(whole["arguments"].clone());
        }
        if !self.is_recorded_well_enough(&whole, "result", gives_the_same) {
            unmasked.result = Some(whole["result"].clone());
        }
        if !capture.is_snapshot_whole
            && !self.is_recorded_well_enough(&whole, "snapshot", gives_the_same)
        {
            return Err((Obstacle::Masked, None));
        }
        // A server that reads bytes as text puts this in place of those that are not.
        let is_lossy = |part: &Value| part.to_string().contains(char::REPLACEMENT_CHARACTER);
        if is_lossy(&whole["snapshot"]) && is_lossy(&json!(undo)) {
            return Err((Obstacle::NotText, None));
        }

        let unknown = |problem: String| (Obstacle::StateUnknown, Some(problem));
        capture.locks.as_ref().map_err(|problem| unknown(problem.clone()))?;
        let checks = checks.iter().zip(capture.before.clone()).collect();
        unmasked.states = self.states_now(target, checks).await.map_err(unknown)?;
        let recipe = Recipe { snapshot: None, ..Recipe::clone(recipe) };
        let masked_recipe = self.masked_recipe(&recipe);
        unmasked.recipe = (masked_recipe != recipe).then_some(recipe);
        let sealed = sealing::seal(target.caller, capture.call_id, &unmasked).await;
        let sealed = Some(sealed.map_err(|error| unknown(error.message))?);
        let content = InverseContent { recipe: masked_recipe, sealed, ..InverseContent::default() };
        if encode_content(&content).len() > MAX_CONTENT_BYTES {
            return Err((Obstacle::Masked, None));
        }
        Ok(content)
    }

    /// Whether the document still passes `test` with the secrets of one of its parts masked.
    fn is_recorded_well_enough(
        &self,
        whole: &Value,
        part: &str,
        test: impl Fn(&Value) -> bool,
    ) -> bool {
        let mut masked = whole[part].clone();
        if !self.masker.json(&mut masked) {
            return true;
        }
        let mut recorded = whole.clone();
        recorded[part] = masked;
        test(&recorded)
    }

    fn masked_recipe(&self, recipe: &Recipe) -> Recipe {
        let mut masked = recipe.clone();
        for call in masked.checks.iter_mut().chain(&mut masked.undo) {
            let mut arguments = Value::Object(std::mem::take(&mut call.arguments));
            self.masker.json(&mut arguments);
            call.arguments = arguments.as_object().cloned().unwrap_or_default();
        }
        masked
    }

    /// Cut only after masking, since half a secret would not be recognised.
    pub(super) fn problem(&self, text: &str) -> String {
        self.masker.text(text).chars().take(PROBLEM_CHARS).collect()
    }
}

pub(super) fn on_stream(
    call_id: &str,
    facts: &impl Facts,
    content: &impl serde::Serialize,
) -> NewEvent {
    let stream = call::stream(call_id);
    let content = encode_content(content);
    NewEvent { stream, content, ..recorder::event(facts) }
}
