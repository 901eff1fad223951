//! The plan of an undo, from the record alone.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use deedlog_activity::view as activity;
use deedlog_activity::view::{Row, RowType, Status};
use deedlog_chain::Seq;
use deedlog_command::{Blocking, Caller, Error};
use deedlog_events::Id;
use deedlog_events::call::Class;
use deedlog_events::memory::{Command, MemoryEvent};
use deedlog_events::run::{RunKey, RunName};
use deedlog_memory::Change;
use deedlog_proto::{UndoPlan, UndoRequest, UndoStep};
use deedlog_store::{Detail, ReadError, Reader};
use rayon::prelude::*;

use super::inverse::RecordedCall;
use crate::queries::{no_run, parse_since};
use crate::rows::rows_of;
use crate::visibility::Visibility;
use crate::{Runs, step};

/// As many as one batch of the ledger holds.
pub(crate) const MAX_STEPS: usize = deedlog_store::MAX_BATCH_EVENTS;

/// The steps that an undo is asked for.
#[derive(Debug, Clone)]
pub(crate) struct UndoScope {
    /// What its caller calls the run.
    pub(crate) name: RunName,
    pub(crate) run: RunKey,
    pub(crate) call: Option<Id>,
    pub(crate) since_us: Option<i64>,
}

/// The steps of a scope, before memory has been asked about its own.
pub(crate) struct FoundSteps {
    /// Each with the entry at which it took effect.
    calls: Vec<(Seq, UndoStep)>,
    /// Newest first, and one for each of `changes`.
    memories: Vec<UndoStep>,
    pub(crate) changes: Arc<[Change]>,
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
        let steps = self.steps(caller, &scope, MAX_STEPS).await?;
        Ok(UndoPlan { run_id: scope.name.to_string(), steps, applied: false })
    }

    pub(crate) async fn undo_scope(
        &self,
        caller: &Caller,
        request: &UndoRequest,
    ) -> Result<UndoScope, Error> {
        let UndoRequest { run_id, call_id, since, .. } = request;
        let visibility = Visibility::of(caller)?;
        let since_us = parse_since(since)?;
        if run_id.is_empty() == call_id.is_empty() {
            return Err(Error::Invalid("give either run_id or call_id".into()));
        } else if call_id.is_empty() {
            let name: RunName = Error::parse("run_id", run_id)?;
            let run = match self.find(caller, &name).await {
                Ok(found) => found.key,
                // The caller may have steps in a run that another began.
                Err(Error::NotFound(_)) => RunKey {
                    id: name.id.clone(),
                    team: name.team.clone().unwrap_or_else(|| caller.grant.team()),
                },
                Err(error) => return Err(error),
            };
            return Ok(UndoScope { name, run, call: None, since_us });
        }
        let call: Id = Error::parse("call_id", call_id)?;
        let row = self.visible_row(&visibility, &call).await?;
        if let Some(undone) = &row.undoes {
            return Err(Error::Stale(format!("{call} undid {undone}, and an undo is not undone")));
        }
        let run = row.run().ok_or_else(|| {
            let advice = "for a memory, use `deedlog memory undo`";
            Error::Stale(format!("{call} belongs to no run, so it has no plan; {advice}"))
        })?;
        let id_alone = RunName { id: run.id.clone(), team: None };
        let is_clear = self.find(caller, &id_alone).await.is_ok_and(|it| it.key == run);
        let name = if is_clear { id_alone } else { run.clone().into() };
        Ok(UndoScope { name, run, call: Some(call), since_us })
    }

    pub(crate) async fn visible_row(&self, visibility: &Visibility, id: &Id) -> Result<Row, Error> {
        let wanted = id.to_string();
        let row = self.activity.view().query(move |rows| activity::get(rows, &wanted));
        let row = row.await?.filter(|row| visibility.sees(&row.actor));
        row.ok_or_else(|| Error::NotFound(format!("no activity has the id {id}")))
    }

    pub(crate) async fn find_steps(
        self: &Arc<Self>,
        caller: &Caller,
        scope: &UndoScope,
        max_steps: usize,
    ) -> Result<FoundSteps, Error> {
        let visibility = Visibility::of(caller)?;
        let run = scope.run.clone();
        let scope = scope.clone();
        let rows = self.activity.view().query(move |rows| rows_of(rows, &run, |_| true));
        let rows = rows.await?;
        if !rows.iter().any(|row| visibility.sees(&row.actor)) {
            return Err(no_run(&scope.name));
        }
        self.blocking(move |this| {
            FoundSteps::new(this.ledger.reader(), &rows, &visibility, &scope, max_steps)
        })
        .await
    }

    /// Newest first.
    pub(crate) async fn steps(
        self: &Arc<Self>,
        caller: &Caller,
        scope: &UndoScope,
        max_steps: usize,
    ) -> Result<Vec<UndoStep>, Error> {
        let FoundSteps { calls: mut steps, memories, changes } =
            self.find_steps(caller, scope, max_steps).await?;
        let reads_content = Visibility::of(caller)?.reads_content;
        let reversals = self.memory.plan_reversals(caller, changes).await?;
        for (step, reversal) in memories.into_iter().zip(reversals) {
            let step = UndoStep { subject: reversal.title.filter(|_| reads_content), ..step };
            steps.push((Seq(step.seq), step::with_verdict(step, reversal.verdict)));
        }
        steps.sort_by_key(|(took_effect, _)| Reverse(*took_effect));
        Ok(steps.into_iter().map(|(_, step)| step).collect())
    }
}

impl FoundSteps {
    fn new(
        ledger: &Reader,
        rows: &[Row],
        visibility: &Visibility,
        scope: &UndoScope,
        max_steps: usize,
    ) -> Result<Self, Error> {
        let mut attempts: HashMap<&str, Vec<&Row>> = HashMap::new();
        for (undone, row) in rows.iter().filter_map(|row| Some((row.undoes.as_ref()?, row))) {
            attempts.entry(undone).or_default().push(row);
        }
        let attempts = |id: &str| attempts.get(id).map_or(&[][..], Vec::as_slice);
        let is_asked = |row: &&Row| {
            visibility.sees(&row.actor)
                && scope.call.as_ref().is_none_or(|call| call.as_str() == row.id)
                && scope.since_us.is_none_or(|since_us| row.occurred_us >= since_us)
        };
        let asked = rows.iter().rev().filter(is_asked).filter(|row| may_have_changed(row));
        let (calls, memory_rows): (Vec<_>, Vec<_>) =
            asked.partition(|row| row.row_type == RowType::ToolCall);
        check_count(calls.len(), max_steps)?;
        let mut memories = Vec::new();
        let mut changes = Vec::new();
        for row in memory_rows {
            for (id, seq, event) in memory_events(ledger, row.seq)?.into_iter().rev() {
                let undone_by: Vec<_> =
                    attempts(id.as_str()).iter().map(|row| row.id.clone()).collect();
                let is_undone = !undone_by.is_empty();
                memories.push(UndoStep {
                    id: id.to_string(),
                    seq: seq.0,
                    memory_id: event.memory.clone().map(String::from),
                    undone_by,
                    ..step::of_row(row)
                });
                changes.push(Change { id, seq, event, is_undone });
            }
            check_count(calls.len() + changes.len(), max_steps)?;
        }
        let calls = calls
            .into_par_iter()
            .map(|row| {
                let step =
                    RecordedCall::read(ledger, row)?.step(row, attempts(&row.id), visibility);
                Ok((row.outcome_seq.unwrap_or(row.updated_seq), step))
            })
            .collect::<Result<_, ReadError>>()?;
        Ok(Self { calls, memories, changes: changes.into() })
    }
}

fn check_count(steps: usize, max_steps: usize) -> Result<(), Error> {
    if steps > max_steps {
        return Err(Error::Invalid(format!(
            "this is over the limit of {max_steps} steps; give a later since, or one call"
        )));
    }
    Ok(())
}

/// The events of a memory row that changed something. An ingest's candidates follow it in its batch.
pub(crate) fn memory_events(
    ledger: &Reader,
    first: Seq,
) -> Result<Vec<(Id, Seq, MemoryEvent)>, ReadError> {
    let mut events = Vec::new();
    let mut seq = first;
    let mut last = first;
    while seq <= last {
        let record = ledger.get(seq, Detail::Facts)?.record;
        let event = MemoryEvent::of(&record).filter(|event| !event.changes.is_empty());
        if let Some((event, id)) = event.zip(record.id.parse().ok()) {
            if seq == first && event.command == Command::IngestAgentOutput {
                last = Seq(first.0 + event.handed.len() as u64);
            }
            events.push((id, seq, event));
        }
        seq = seq.next();
    }
    Ok(events)
}
