//! The plan of an undo, from the record alone.

use std::cmp::Reverse;
use std::sync::Arc;

use deedlog_activity::view::{Row, RowType, Status};
use deedlog_chain::Seq;
use deedlog_command::{Blocking, Caller, Error};
use deedlog_events::call::Class;
use deedlog_events::undo::{Obstacle, StepStatus, Verdict};
use deedlog_memory::Change;
use deedlog_proto::{UndoPlan, UndoRequest, UndoStep};
use deedlog_store::{ReadError, Reader};
use rayon::prelude::*;

use crate::files::{self, RunFiles, StepScope, Unreached};
use crate::inverse::{RecordedCall, subject_of};
use crate::memory_steps::{self, Attempts};
use crate::queries::no_run;
use crate::rows::rows_of;
use crate::scope::UndoScope;
use crate::visibility::Visibility;
use crate::{Runs, step};

/// As many as one batch of the ledger holds.
pub(crate) const MAX_STEPS: usize = deedlog_store::MAX_BATCH_EVENTS;

/// The steps of a scope, before memory has been asked about its own.
pub(crate) struct FoundSteps {
    /// Each with the entry at which it took effect.
    calls: Vec<(Seq, UndoStep)>,
    /// Newest first, and one for each of `changes`.
    pub(crate) memories: Vec<UndoStep>,
    pub(crate) changes: Arc<[Change]>,
    unreached: Vec<String>,
}

fn may_have_changed(row: &Row) -> bool {
    let was_let_through = match row.row_type {
        // One that waited, and was then turned down, had been let through.
        RowType::Memory => row.status != Status::Blocked || row.updated_seq > row.seq,
        RowType::ToolCall => !matches!(row.status, Status::Blocked | Status::Held),
        RowType::InternalToolCall => false,
    };
    was_let_through
        && row.type_name() == row.row_type.as_str()
        && row.class.or(row.operation) != Some(Class::Read)
        && row.undoes.is_none()
}

impl Runs {
    /// The steps, newest first, by the record alone. Whether a tool's state has changed since is for a gateway to ask.
    pub async fn plan(
        self: &Arc<Self>,
        caller: &Caller,
        request: UndoRequest,
    ) -> Result<UndoPlan, Error> {
        let scope = self.undo_scope(caller, &request).await?;
        self.recorded_plan(caller, &scope, MAX_STEPS).await
    }

    pub(crate) async fn find_steps(
        self: &Arc<Self>,
        caller: &Caller,
        scope: &UndoScope,
        max_steps: usize,
    ) -> Result<FoundSteps, Error> {
        let visibility = Visibility::of(caller)?;
        let run = scope.run.clone();
        let of = run.clone();
        let file_entries = self.view.query(move |rows| files::view::entries(rows, &of)).await?;
        let scope = scope.clone();
        let rows = self.activity.view().query(move |rows| rows_of(rows, &run, |_| true));
        let rows = rows.await?;
        if !rows.iter().any(|row| visibility.sees(&row.actor)) {
            return Err(no_run(&scope.name));
        }
        self.blocking(move |this| {
            let files = RunFiles::read(this.ledger.reader(), &file_entries, scope.through)?;
            FoundSteps::new(this.ledger.reader(), &rows, &files, &visibility, &scope, max_steps)
        })
        .await
    }

    pub(crate) async fn recorded_plan(
        self: &Arc<Self>,
        caller: &Caller,
        scope: &UndoScope,
        max_steps: usize,
    ) -> Result<UndoPlan, Error> {
        let FoundSteps { calls: mut steps, memories, changes, unreached } =
            self.find_steps(caller, scope, max_steps).await?;
        let reads_content = Visibility::of(caller)?.reads_content;
        let reversals = self.memory.plan_reversals(caller, changes).await?;
        for (step, reversal) in memories.into_iter().zip(reversals) {
            let step = UndoStep { subject: reversal.title.filter(|_| reads_content), ..step };
            let is_redone = scope.is_redo && reversal.verdict.status == StepStatus::Undone;
            let mut verdict = if is_redone { Verdict::redone() } else { reversal.verdict };
            if let Some(effect) = reversal.effect.filter(|_| reads_content) {
                verdict.message = effect;
            }
            steps.push((Seq(step.seq), step::with_verdict(step, verdict)));
        }
        steps.sort_by_key(|(took_effect, _)| Reverse(*took_effect));
        Ok(UndoPlan {
            run_id: scope.name.to_string(),
            as_of_seq: scope.through.0,
            steps: steps.into_iter().map(|(_, step)| step).collect(),
            unreached: if reads_content && !scope.is_redo { unreached } else { Vec::new() },
            ..UndoPlan::default()
        })
    }
}

impl FoundSteps {
    fn new(
        ledger: &Reader,
        rows: &[Row],
        files: &RunFiles,
        visibility: &Visibility,
        scope: &UndoScope,
        max_steps: usize,
    ) -> Result<Self, Error> {
        let mut attempts = Attempts::new();
        for (undone, row) in rows.iter().filter_map(|row| Some((row.undoes.as_ref()?, row))) {
            attempts.entry(undone).or_default().push(row);
        }
        let asked = rows.iter().rev().filter(|row| {
            visibility.sees(&row.actor) && scope.covers(row) && may_have_changed(row)
        });
        let (with_files, others): (Vec<&Row>, Vec<_>) = asked.partition(|row| files.has_lists(row));
        let others = others.into_iter().filter(|_| scope.file.is_none());
        let (calls, memory_rows): (Vec<_>, Vec<_>) =
            others.partition(|row| row.row_type == RowType::ToolCall);
        let call_count = calls.len() + with_files.len();
        check_count(call_count, max_steps)?;

        let mut memories = Vec::new();
        for row in memory_rows {
            memories.extend(memory_steps::of_row(ledger, row, &attempts, scope.is_redo)?);
            check_count(call_count + memories.len(), max_steps)?;
        }
        memories.sort_by_key(|(_, change)| Reverse(change.seq));
        let (memories, changes): (Vec<_>, Vec<_>) = memories.into_iter().unzip();

        let took_effect = |row: &Row| row.outcome_seq.unwrap_or(row.updated_seq);
        let of_call = |row: &Row| {
            let attempts = attempts.get(row.id.as_str()).map_or(&[][..], Vec::as_slice);
            let step = RecordedCall::read(ledger, row)?.step(row, attempts, visibility);
            Ok(if scope.is_redo { beyond_redo(step) } else { Some(step) }
                .map(|step| (took_effect(row), step)))
        };
        let mut calls: Vec<_> = calls
            .into_par_iter()
            .filter_map(|row| of_call(row).transpose())
            .collect::<Result<_, ReadError>>()?;

        let names = scope.file.as_ref().map(|file| files.names_of(file));
        let asked =
            StepScope { names, is_redo: scope.is_redo, reads_content: visibility.reads_content };
        let mut unreached = Unreached::default();
        for row in with_files {
            let (arguments, reaches_further) = unreached.add(ledger, files, row)?;
            let subject =
                arguments.as_ref().filter(|_| visibility.reads_content).and_then(subject_of);
            let step = UndoStep { subject, ..step::of_row(row) };
            let step = files.step(row, step, &asked, reaches_further);
            calls.extend(step.map(|step| (took_effect(row), step)));
        }
        Ok(Self { calls, memories, changes: changes.into(), unreached: unreached.into_list() })
    }
}

/// None for a call that no undo has touched.
fn beyond_redo(step: UndoStep) -> Option<UndoStep> {
    let was_undone = step.status == StepStatus::Undone.as_str() || !step.undone_by.is_empty();
    let verdict = Verdict::blocked(
        Obstacle::NoInverse,
        "a server undid it, and a call is never made again unasked",
    );
    was_undone.then(|| {
        step::with_verdict(UndoStep { calls: Vec::new(), approval_id: None, ..step }, verdict)
    })
}

fn check_count(steps: usize, max_steps: usize) -> Result<(), Error> {
    if steps > max_steps {
        return Err(Error::Invalid(format!(
            "this is over the limit of {max_steps} steps; give a later since, or one call"
        )));
    }
    Ok(())
}
