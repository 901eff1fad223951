//! The node's part of an undo that a gateway carries out. Progress is the record itself: a step is
//! undone once its compensating calls have succeeded, so an undo that is begun again goes on.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use deedlog_activity::view::{Field, Filter, Row, Selection, Status};
use deedlog_command::{Caller, Error, Pages, new_event, require, require_gateway};
use deedlog_events::Id;
use deedlog_events::call::{self, Class};
use deedlog_events::run::RunKey;
use deedlog_events::undo::{
    self, Inverse, StepStatus, UndoChecked, UndoFinished, UndoNoted, UndoStarted,
};
use deedlog_policy::access::Action;
use deedlog_proto as proto;
use deedlog_proto::{
    GetInverseRequest, GetInverseResponse, NoteUndoRequest, NoteUndoResponse, UndoPlan, UndoRequest,
};
use tokio::time::{Instant, sleep};

use super::compensations;
use super::inverse::RecordedCall;
use super::plan::{FoundSteps, MAX_STEPS};
use crate::Runs;
use crate::scope::UndoScope;
use crate::visibility::{Visibility, message, no_activity};

/// Long enough for the node to notice that the gateway of an earlier undo has died.
const CLAIM_WAIT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);

/// While it is held, no other undo of its run begins.
struct Claim {
    runs: Arc<Runs>,
    run: RunKey,
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.runs.being_undone.lock().remove(&self.run);
    }
}

/// An undo overwrites, whatever the tools that it calls.
pub fn require_undoer(caller: &Caller) -> Result<(), Error> {
    require(caller, Action::CallTools)?;
    match caller.grant.max_class.filter(|limit| *limit < Class::Destructive) {
        Some(limit) => Err(Error::Denied(format!(
            "an undo is destructive, and this caller is limited to {limit}"
        ))),
        None => Ok(()),
    }
}

impl UndoScope {
    fn facts(&self) -> UndoStarted {
        UndoStarted {
            run_id: self.run.id.clone(),
            team: self.run.team.clone(),
            call_id: self.call.clone(),
            since: self.since_us,
            turn: self.turn.as_ref().map(|(number, _)| *number),
            is_redo: self.is_redo,
        }
    }
}

/// These are for gateways: an agent could otherwise have its own steps noted as undone.
impl Runs {
    /// Records that a plan is about to read from servers, so that none is asked unrecorded.
    pub async fn check_undo(
        &self,
        caller: &Caller,
        request: UndoRequest,
    ) -> Result<NoteUndoResponse, Error> {
        require_gateway(caller)?;
        let scope = self.undo_scope(caller, &request).await?;
        require(caller, Action::CallTools)?;
        let event = new_event(&undo::stream(&scope.run.id), &UndoChecked(scope.facts()));
        self.ledger.append_one(&caller.name, event).await?;
        Ok(NoteUndoResponse {})
    }

    /// Reverts the memory steps, in one batch, and gives the plan as it then stands. No other undo
    /// of the run begins until the stream is dropped.
    pub async fn begin_undo(
        self: &Arc<Self>,
        caller: &Caller,
        request: UndoRequest,
    ) -> Result<Pages<UndoPlan>, Error> {
        require_gateway(caller)?;
        let scope = self.undo_scope(caller, &request).await?;
        require_undoer(caller)?;
        if request.force {
            require(caller, Action::Administer)?;
        }
        let claim = self.claim_run(&scope.run).await?;
        let FoundSteps { memories, changes, .. } =
            self.find_steps(caller, &scope, MAX_STEPS).await?;
        let started = new_event(&undo::stream(&scope.run.id), &scope.facts());
        self.ledger.append_one(&caller.name, started).await?;

        let open = memories.into_iter().zip(changes.iter()).filter(|(_, change)| !change.is_undone);
        let open: HashSet<String> = open.map(|(step, _)| step.id).collect();
        self.memory.apply_reversals(caller, &scope.run, changes).await?;
        let mut plan =
            UndoPlan { applied: true, ..self.recorded_plan(caller, &scope, MAX_STEPS).await? };
        for step in plan.steps.iter_mut().filter(|step| open.contains(&step.id)) {
            step.undoable |= step.undone_by.is_empty() == scope.is_redo;
        }

        let stopping = self.ledger.stopping().clone();
        Ok(Box::pin(async_stream::stream! {
            let _claim = claim;
            yield Ok(vec![plan]);
            stopping.cancelled().await;
        }))
    }

    /// Waits a moment for an earlier undo to end, and for its last call to be settled.
    async fn claim_run(self: &Arc<Self>, run: &RunKey) -> Result<Claim, Error> {
        let give_up = Instant::now() + CLAIM_WAIT;
        loop {
            if self.being_undone.lock().insert(run.clone()) {
                let claim = Claim { runs: Arc::clone(self), run: run.clone() };
                if !self.is_compensating(run).await? {
                    return Ok(claim);
                }
            }
            if Instant::now() > give_up {
                return Err(Error::Stale(format!("another undo of {} is going on", run.id)));
            }
            sleep(POLL).await;
        }
    }

    async fn is_compensating(&self, run: &RunKey) -> Result<bool, Error> {
        let filter = Filter::of_run(run.clone()).and(Field::Status, Status::Running.as_str());
        let running = self.activity.view().query(move |rows| {
            Selection::new(rows, &filter)?.rows().collect::<Result<Vec<Row>, _>>()
        });
        Ok(running.await?.iter().any(|row| row.undoes.is_some()))
    }

    /// What is left to do to undo a call.
    pub async fn inverse(
        self: &Arc<Self>,
        caller: &Caller,
        request: GetInverseRequest,
    ) -> Result<GetInverseResponse, Error> {
        require_gateway(caller)?;
        let call = Error::parse("call_id", &request.call_id)?;
        require(caller, Action::CallTools)?;
        let visibility = Visibility::of(caller)?;
        let this = Arc::clone(self);
        let wanted = Id::clone(&call);
        let found = self.activity.view().query(move |rows| {
            let row = visibility.row(rows, &wanted)?;
            row.map(|row| Ok(this.inverse_of(&row, &compensations(rows, &row)?))).transpose()
        });
        let inverse = found.await?.ok_or_else(|| no_activity(&call))??;
        let inverse_json = serde_json::to_string(&inverse).expect("it is plain JSON");
        Ok(GetInverseResponse { inverse_json })
    }

    /// What is left to do after these attempts.
    fn inverse_of(&self, row: &Row, attempts: &[Row]) -> Result<Inverse, Error> {
        let inverse = self.unsealed(row)?.inverse(row, &Vec::from_iter(attempts));
        let mut inverse = inverse.map_err(|verdict| Error::Stale(verdict.message))?;
        if let Some(last) = attempts.iter().rfind(|attempt| attempt.status == Status::Success) {
            match self.unsealed(last)?.interim() {
                Some(states) => {
                    let reads = inverse.checks.into_iter().map(|(read, _)| read);
                    inverse.checks = reads.zip(states).collect();
                }
                None => inverse.unsure |= !inverse.checks.is_empty(),
            }
        }
        Ok(inverse)
    }

    fn unsealed(&self, row: &Row) -> Result<RecordedCall, Error> {
        let mut recorded = RecordedCall::read(self.ledger.reader(), row)?;
        recorded.unseal(&self.ledger.wrapping_key(&row.id)?).map_err(|error| {
            Error::Stale(format!("what its undo needs cannot be unsealed: {error}"))
        })?;
        Ok(recorded)
    }

    /// Records what a gateway found of a call's state.
    pub async fn note_undo(
        &self,
        caller: &Caller,
        request: NoteUndoRequest,
    ) -> Result<NoteUndoResponse, Error> {
        require_gateway(caller)?;
        let call = Error::parse("call_id", &request.call_id)?;
        let finding = Error::parse("finding", &request.finding)?;
        require_undoer(caller)?;
        let row = self.visible_row(&Visibility::of(caller)?, &call).await?;
        let event = new_event(&call::stream(&row.id), &UndoNoted { finding });
        self.ledger.append_one(&caller.name, event).await?;
        Ok(NoteUndoResponse {})
    }

    /// Records how much of the whole run is undone, and gives the run.
    pub async fn end_undo(
        self: &Arc<Self>,
        caller: &Caller,
        request: UndoRequest,
    ) -> Result<proto::Run, Error> {
        require_gateway(caller)?;
        let scope = self.undo_scope(caller, &request).await?;
        require_undoer(caller)?;
        let owner = Caller::owner();
        let whole = scope.of_whole_run();
        let steps = self.recorded_plan(&owner, &whole, usize::MAX).await?.steps;
        let count = |status: StepStatus| {
            steps.iter().filter(|step| step.status == status.as_str()).count() as u64
        };
        let undone = count(StepStatus::Undone);
        let left = steps.len() as u64 - undone - count(StepStatus::Skipped);
        let RunKey { id, team } = whole.run.clone();
        let finished =
            new_event(&undo::stream(&id), &UndoFinished { run_id: id, team, undone, left });
        self.ledger.append_one(&caller.name, finished).await?;
        let run = self.find(&owner, &whole.run.into()).await?;
        Ok(message(whole.name, run))
    }
}
