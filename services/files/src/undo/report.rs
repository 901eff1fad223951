//! What was found of the files, put into the plan that the node made from the record.

use std::collections::HashMap;
use std::path::Path;

use deedlog_client::proto::{UndoFile, UndoPlan, UndoStep};
use deedlog_events::Id;
use deedlog_events::undo::{Obstacle, StepStatus, Verdict};
use deedlog_policy::secrets::Masker;

use super::Request;
use super::plan::{Action, Plan};
use crate::shown;
use crate::state::State;

const MAX_FILES: usize = 1000;
const DIGEST_CHARS: usize = 20;

/// The default is that of a machine with no store.
#[derive(Default)]
pub struct Report {
    store: Option<Id>,
    files: Vec<UndoFile>,
    total_files: u64,
    calls: HashMap<String, OfCall>,
    /// Of each file that would change, with what it is and what it would become.
    changes: blake3::Hasher,
}

#[derive(Default)]
struct OfCall {
    /// Ready, undone or redone, where that holds for any of its files.
    progress: Option<StepStatus>,
    /// The first file that is left alone, and how many are.
    left: Option<(Verdict, usize)>,
}

impl Report {
    pub(super) fn new(store: Id, mut plan: Plan, request: &Request) -> Self {
        let mut calls: HashMap<String, OfCall> = HashMap::new();
        for call in plan.damaged {
            calls.entry(call).or_default().left = Some((Obstacle::Damaged.into(), 1));
        }
        for action in &mut plan.actions {
            if request.redo && action.is(StepStatus::Undone) {
                action.verdict.status = StepStatus::Redone;
            }
            action.calls.dedup();
            for call in &action.calls {
                calls.entry(call.clone()).or_default().add(action);
            }
        }
        let mut listed: Vec<&Action> =
            plan.actions.iter().filter(|action| !action.is_unchanged).collect();
        listed.sort_by_key(|action| (!is_left(action), !action.is(StepStatus::Skipped)));
        let files = listed
            .iter()
            .skip(request.files_offset)
            .take(MAX_FILES)
            .map(|action| file(action, &plan.actions, &plan.base))
            .collect();
        let mut changes = blake3::Hasher::new();
        for action in plan.actions.iter().filter(|action| action.is(StepStatus::Ready)) {
            let change = (shown(&action.path), action.current, action.target);
            changes.update(&rmp_serde::to_vec(&change).expect("a state can be encoded"));
        }
        Self { store: Some(store), files, total_files: listed.len() as u64, calls, changes }
    }

    /// Stands for all that `plan` would do, once this report is added to it. An approval leaves it as it is.
    pub fn digest_with(&self, plan: &UndoPlan) -> String {
        let steps = plan.steps.iter().filter(|step| step.undoable);
        let steps = steps
            .map(|step| (&step.id, &step.calls, step.memory_id.as_ref().map(|_| &step.message)));
        let told = serde_json::json!([plan.run_id, steps.collect::<Vec<_>>(), plan.unreached]);
        let digest = self.changes.clone().update(told.to_string().as_bytes()).finalize();
        digest.to_hex()[..DIGEST_CHARS].to_owned()
    }

    pub fn add_to(&self, plan: &mut UndoPlan, masker: &Masker) {
        for step in plan.steps.iter_mut().filter(|step| step.store.is_some()) {
            let is_elsewhere = step.store.as_deref() != self.store.as_ref().map(Id::as_str);
            match self.calls.get(&step.id) {
                Some(found) => found.add_to(step),
                None if is_elsewhere && step.status == StepStatus::Ready.as_str() => {
                    leave_alone(step, &Obstacle::OtherMachine.into())
                }
                None => {}
            }
            step.message = masker.text(&step.message).into_owned();
        }
        plan.total_files = self.total_files;
        plan.files.clone_from(&self.files);
        for file in &mut plan.files {
            file.path = masker.text(&file.path).into_owned();
            file.message = masker.text(&file.message).into_owned();
        }
    }
}

impl OfCall {
    fn add(&mut self, action: &Action) {
        if is_left(action) {
            let name = shown(action.path.file_name().unwrap_or_default().as_ref());
            let first = || Verdict {
                message: format!("{name}: {}", action.verdict.message),
                ..action.verdict.clone()
            };
            self.left.get_or_insert_with(|| (first(), 0)).1 += 1;
        } else if !action.is(StepStatus::Skipped) {
            self.progress = Some(action.verdict.status);
        }
    }

    fn add_to(&self, step: &mut UndoStep) {
        if let Some((verdict, count)) = &self.left {
            leave_alone(step, verdict);
            step.message +=
                &if *count > 1 { format!(" (and {} more)", count - 1) } else { String::new() };
            if let Some(status) = self.progress {
                step.message += &format!("; its other files are {status}");
            }
        } else if let Some(status) = self.progress {
            step.status = status.to_string();
            step.reason = None;
        } else if step.status == StepStatus::Ready.as_str() {
            step.status = StepStatus::Skipped.to_string();
        }
        step.undoable = self.progress.is_some();
    }
}

/// Marks a step whose files are not restored.
pub fn leave_alone(step: &mut UndoStep, verdict: &Verdict) {
    step.status = verdict.status.to_string();
    step.reason = verdict.obstacle.map(|obstacle| obstacle.to_string());
    step.message = verdict.message.clone();
    step.undoable = false;
    step.beyond_recipe = false;
}

fn is_left(action: &Action) -> bool {
    action.is(StepStatus::Blocked) || action.is(StepStatus::Failed)
}

fn file(action: &Action, actions: &[Action], base: &Path) -> UndoFile {
    let other = action
        .other_half
        .map(|at| &actions[at].path)
        .map(|path| shown(path.strip_prefix(base).unwrap_or(path)));
    let mut message = match (action.current, action.target, other) {
        _ if is_left(action) || action.is(StepStatus::Skipped) => action.verdict.message.clone(),
        _ if !action.acts() => "it is already as it should be".into(),
        (State::Absent, _, Some(other)) => format!("move it back from {other}"),
        (_, _, Some(other)) => format!("move it back to {other}"),
        (State::Absent, ..) => "bring it back".into(),
        (_, State::Absent, _) => "remove it".into(),
        (current, target, _)
            if current.blob() == target.blob() && current.is_folder() == target.is_folder() =>
        {
            "restore its mode".into()
        }
        _ if action.is_merged && !action.is_forced => "restore it, and keep the later edits".into(),
        _ => "restore it".into(),
    };
    if action.is_forced && action.acts() && !is_left(action) && !action.is(StepStatus::Skipped) {
        message += " by force: what was put there since goes, until this is taken back";
    }
    UndoFile {
        path: shown(&action.path),
        status: action.verdict.status.to_string(),
        reason: action.verdict.obstacle.map(|obstacle| obstacle.to_string()),
        message,
    }
}
