//! The calls that a run has been allowed so far, as rules see them.

use std::collections::HashMap;

use deedlog_command::{Caller, Error, require_gateway};
use deedlog_events::Decoded;
use deedlog_events::ruling::RunCounts;
use deedlog_events::run::RunKey;
use deedlog_proto::{CountRunRequest, CountRunResponse};

use crate::run_change::RunChange;
use crate::{Runs, view};

impl Runs {
    /// Of the run of this id that the caller's team has.
    pub async fn count(
        &self,
        caller: &Caller,
        request: CountRunRequest,
    ) -> Result<CountRunResponse, Error> {
        require_gateway(caller)?;
        let run =
            RunKey { id: Error::parse("run_id", &request.run_id)?, team: caller.grant.team() };
        let found = self.view.query(move |rows| view::get(rows, &run)).await?;
        let RunCounts { read, write, destructive } =
            found.map(|run| run.allowed).unwrap_or_default();
        Ok(CountRunResponse { read, write, destructive })
    }
}

/// The same counts, for one who goes through a history with no view.
#[derive(Default)]
pub struct RunCounter(HashMap<RunKey, RunCounts>);

impl RunCounter {
    /// Gives the counts of the entry's run as they were before it.
    pub fn push(&mut self, entry: &Decoded) -> RunCounts {
        let Some(change) = RunChange::of(entry) else { return RunCounts::default() };
        let counts = self.0.entry(change.run).or_default();
        let before = *counts;
        change.effect.count_in(counts);
        before
    }
}
