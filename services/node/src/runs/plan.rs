//! The plan of an undo, from the record alone.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_events::Id;
use deedlog_events::call::Class;
use deedlog_events::identity::Principal;
use deedlog_events::memory::{Command, MemoryEvent};
use deedlog_events::run::{RunKey, RunName};
use deedlog_store::{Detail, ReadError, Reader};
use deedlog_views::activity::{self, Row, RowType, Status};
use rayon::prelude::*;

use super::inverse::Recorded;
use super::{Sight, Step, Verdict, no_run, parse_since, rows_of};
use crate::memory::Change;
use crate::{Error, Node};

/// As many as one batch of the ledger holds.
pub(super) const MAX_STEPS: usize = deedlog_store::MAX_BATCH_EVENTS;

/// The steps that an undo is asked for.
#[derive(Debug, Clone)]
pub struct Extent {
    /// What its caller calls the run.
    pub name: RunName,
    pub run: RunKey,
    pub(super) call: Option<Id>,
    pub(super) since_us: Option<i64>,
}

/// The steps of an extent, before memory has been asked about its own.
pub(super) struct Gathered {
    calls: Vec<Step>,
    /// Newest first, and one for each of `changes`.
    memories: Vec<Step>,
    pub(super) changes: Arc<[Change]>,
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

impl Node {
    /// Reads what a caller wrote. One of `run_id` and `call_id` is empty.
    pub async fn undo_extent(
        &self,
        caller: &Principal,
        run_id: &str,
        call_id: &str,
        since: &str,
    ) -> Result<Extent, Error> {
        let (sight, since_us) = (Sight::of(caller)?, parse_since(since)?);
        if run_id.is_empty() == call_id.is_empty() {
            return Err(Error::Invalid("give either run_id or call_id".into()));
        } else if call_id.is_empty() {
            let name: RunName = Error::parse("run_id", run_id)?;
            let run = match self.get_run(caller, &name).await {
                Ok(found) => found.run.key,
                // The caller may have steps in a run that another began.
                Err(Error::NotFound(_)) => RunKey {
                    id: name.id.clone(),
                    team: name.team.clone().unwrap_or_else(|| caller.grant.team()),
                },
                Err(error) => return Err(error),
            };
            return Ok(Extent { name, run, call: None, since_us });
        }
        let call: Id = Error::parse("call_id", call_id)?;
        let row = self.visible_row(&sight, &call).await?;
        if let Some(undone) = &row.undoes {
            return Err(Error::Stale(format!("{call} undid {undone}, and an undo is not undone")));
        }
        let run = row.run().ok_or_else(|| {
            let advice = "for a memory, use `deedlog memory undo`";
            Error::Stale(format!("{call} belongs to no run, so it has no plan; {advice}"))
        })?;
        let id_alone = RunName { id: run.id.clone(), team: None };
        let is_clear = self.get_run(caller, &id_alone).await.is_ok_and(|it| it.run.key == run);
        let name = if is_clear { id_alone } else { run.clone().into() };
        Ok(Extent { name, run, call: Some(call), since_us })
    }

    pub(super) async fn visible_row(&self, sight: &Sight, id: &Id) -> Result<Row, Error> {
        let wanted = id.to_string();
        let row = self.views.query(&self.views.activity, move |rows| activity::get(rows, &wanted));
        let row = row.await?.filter(|row| sight.sees(&row.actor));
        row.ok_or_else(|| Error::NotFound(format!("no activity has the id {id}")))
    }

    /// The steps, newest first. Whether a tool's state has changed since is for a gateway to ask.
    pub async fn plan_undo(
        self: &Arc<Self>,
        caller: &Principal,
        extent: &Extent,
    ) -> Result<Vec<Step>, Error> {
        self.judge(caller, self.gather(caller, extent, MAX_STEPS).await?).await
    }

    pub(super) async fn gather(
        self: &Arc<Self>,
        caller: &Principal,
        extent: &Extent,
        max_steps: usize,
    ) -> Result<Gathered, Error> {
        let (sight, run, extent) = (Sight::of(caller)?, extent.run.clone(), extent.clone());
        let rows =
            self.views.query(&self.views.activity, move |rows| rows_of(rows, &run, |_| true));
        let rows = rows.await?;
        if !rows.iter().any(|row| sight.sees(&row.actor)) {
            return Err(no_run(&extent.name));
        }
        self.blocking(move |node| Gathered::new(node.reader(), &rows, &sight, &extent, max_steps))
            .await
    }

    pub(super) async fn judge(
        self: &Arc<Self>,
        caller: &Principal,
        gathered: Gathered,
    ) -> Result<Vec<Step>, Error> {
        let Gathered { calls: mut steps, memories, changes } = gathered;
        let reads_content = Sight::of(caller)?.reads_content;
        for (step, reversal) in
            memories.into_iter().zip(self.plan_reversals(caller, changes).await?)
        {
            let subject = reversal.title.filter(|_| reads_content);
            steps.push(Step { subject, verdict: reversal.verdict, ..step });
        }
        steps.sort_by_key(|step| Reverse(step.order));
        Ok(steps)
    }
}

impl Gathered {
    fn new(
        ledger: &Reader,
        rows: &[Row],
        sight: &Sight,
        extent: &Extent,
        max_steps: usize,
    ) -> Result<Self, Error> {
        let mut attempts: HashMap<&str, Vec<&Row>> = HashMap::new();
        for (undone, row) in rows.iter().filter_map(|row| Some((row.undoes.as_ref()?, row))) {
            attempts.entry(undone).or_default().push(row);
        }
        let attempts = |id: &str| attempts.get(id).map_or(&[][..], Vec::as_slice);
        let is_asked = |row: &&Row| {
            sight.sees(&row.actor)
                && extent.call.as_ref().is_none_or(|call| call.as_str() == row.id)
                && extent.since_us.is_none_or(|since_us| row.occurred_us >= since_us)
        };
        let asked = rows.iter().rev().filter(is_asked).filter(|row| may_have_changed(row));
        let (calls, memory_rows): (Vec<_>, Vec<_>) =
            asked.partition(|row| row.row_type == RowType::ToolCall);
        check_count(calls.len(), max_steps)?;
        let (mut memories, mut changes) = (Vec::new(), Vec::new());
        for row in memory_rows {
            for (id, seq, event) in memory_events(ledger, row.seq)?.into_iter().rev() {
                let undone_by: Vec<_> =
                    attempts(id.as_str()).iter().map(|row| row.id.clone()).collect();
                let (memory, is_undone) = (event.memory.clone(), !undone_by.is_empty());
                let step = Step { undone_by, memory, ..Step::of(row, Verdict::undone()) };
                memories.push(Step { id: id.to_string(), seq, order: seq, ..step });
                changes.push(Change { id, seq, event, is_undone });
            }
            check_count(calls.len() + changes.len(), max_steps)?;
        }
        let calls = calls
            .into_par_iter()
            .map(|row| Ok(Recorded::read(ledger, row)?.step(row, attempts(&row.id), sight)))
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
pub(super) fn memory_events(
    ledger: &Reader,
    first: Seq,
) -> Result<Vec<(Id, Seq, MemoryEvent)>, ReadError> {
    let (mut events, mut seq, mut last) = (Vec::new(), first, first);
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
