//! Which steps of which run an undo is asked for.

use std::ops::Range;
use std::path::PathBuf;

use deedlog_activity::view::Row;
use deedlog_chain::Seq;
use deedlog_command::{Caller, Error, given, require};
use deedlog_events::Id;
use deedlog_events::run::{RunKey, RunName};
use deedlog_policy::access::Action;
use deedlog_policy::client_tools::normalise;
use deedlog_proto::UndoRequest;

use crate::Runs;
use crate::queries::parse_since;
use crate::visibility::{Visibility, no_activity};

/// The steps that an undo is asked for.
#[derive(Debug, Clone)]
pub(crate) struct UndoScope {
    /// What its caller calls the run.
    pub(crate) name: RunName,
    pub(crate) run: RunKey,
    pub(crate) call: Option<Id>,
    pub(crate) since_us: Option<i64>,
    /// Its number, and its times.
    pub(crate) turn: Option<(u32, Range<i64>)>,
    pub(crate) file: Option<PathBuf>,
    pub(crate) is_redo: bool,
    /// What a call did after this entry is not its business.
    pub(crate) through: Seq,
}

impl UndoScope {
    /// Whether it takes in a row, as far as the row's facts tell.
    pub(crate) fn covers(&self, row: &Row) -> bool {
        row.outcome_seq.unwrap_or(row.seq) <= self.through
            && self.call.as_ref().is_none_or(|call| call.as_str() == row.id)
            && self.since_us.is_none_or(|since_us| row.occurred_us >= since_us)
            && self.turn.as_ref().is_none_or(|(_, times)| times.contains(&row.occurred_us))
    }

    pub(crate) fn of_whole_run(self) -> Self {
        Self { call: None, since_us: None, turn: None, file: None, is_redo: false, ..self }
    }
}

impl Runs {
    pub(crate) async fn undo_scope(
        &self,
        caller: &Caller,
        request: &UndoRequest,
    ) -> Result<UndoScope, Error> {
        let visibility = Visibility::of(caller)?;
        let since_us = parse_since(&request.since)?;
        let file = given(&request.file).map(|file| normalise(file.as_ref()));
        if file.as_ref().is_some_and(|file| !file.is_absolute()) {
            return Err(Error::Invalid("file must be an absolute path".into()));
        } else if file.is_some() && !visibility.reads_content {
            require(caller, Action::ReadContent)?;
        }
        let call = Error::parse_optional::<Id>("call_id", given(&request.call_id))?;
        let (name, run) =
            match (Error::parse_optional::<RunName>("run_id", given(&request.run_id))?, &call) {
                (None, None) => return Err(Error::Invalid("give run_id or call_id".into())),
                (Some(name), None) => self.run_named(caller, name).await?,
                (name, Some(call)) => {
                    let found = self.run_of_call(caller, &visibility, call).await?;
                    if let Some(name) = name.filter(|name| name.id != found.1.id) {
                        return Err(Error::Invalid(format!(
                            "{call} is of the run {}, and not of {name}",
                            found.0
                        )));
                    }
                    found
                }
            };
        let turn = match request.turn {
            Some(number) => Some((number, self.times_of_turn(&run, number).await?)),
            None => None,
        };
        let through = request.through_seq.map_or(self.ledger.reader().head(), Seq);
        Ok(UndoScope { name, run, call, since_us, turn, file, is_redo: request.redo, through })
    }

    async fn run_named(&self, caller: &Caller, name: RunName) -> Result<(RunName, RunKey), Error> {
        let run = match self.find(caller, &name).await {
            Ok(found) => found.key,
            // The caller may have steps in a run that another began.
            Err(Error::NotFound(_)) => RunKey {
                id: name.id.clone(),
                team: name.team.clone().unwrap_or_else(|| caller.grant.team()),
            },
            Err(error) => return Err(error),
        };
        Ok((name, run))
    }

    async fn run_of_call(
        &self,
        caller: &Caller,
        visibility: &Visibility,
        call: &Id,
    ) -> Result<(RunName, RunKey), Error> {
        let row = self.visible_row(visibility, call).await?;
        if let Some(undone) = &row.undoes {
            return Err(Error::Stale(format!(
                "{call} undid {undone}, and an undo is not undone; see --redo"
            )));
        }
        let run = row.run().ok_or_else(|| {
            let advice = "for a memory, use `deedlog memory undo`";
            Error::Stale(format!("{call} belongs to no run, so it has no plan; {advice}"))
        })?;
        let id_alone = RunName { id: run.id.clone(), team: None };
        let is_clear = self.find(caller, &id_alone).await.is_ok_and(|it| it.key == run);
        Ok((if is_clear { id_alone } else { run.clone().into() }, run))
    }

    pub(crate) async fn visible_row(&self, visibility: &Visibility, id: &Id) -> Result<Row, Error> {
        let visibility = visibility.clone();
        let wanted = id.clone();
        let row = self.activity.view().query(move |rows| visibility.row(rows, &wanted));
        row.await?.ok_or_else(|| no_activity(id))
    }
}
