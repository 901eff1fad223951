//! The run that a person means by less than its id.

use deedlog_command::{Caller, Error};
use deedlog_engine::{Rows, ViewError};
use deedlog_events::run::RunName;
use deedlog_proto as proto;
use deedlog_proto::FindRunRequest;
use deedlog_store::Reader;

use crate::queries::no_run;
use crate::view::{self, Place, Run};
use crate::visibility::Visibility;
use crate::{Runs, turns};

const LAST: &str = "last";
/// How many runs an error names, where a prefix is not enough.
const MOST_NAMED: usize = 5;

impl Runs {
    /// A run's whole id goes before the start of another's, and before `last`.
    pub async fn find_by_short_name(
        &self,
        caller: &Caller,
        request: FindRunRequest,
    ) -> Result<proto::Run, Error> {
        let visibility = Visibility::of(caller)?;
        let name: RunName = Error::parse("name", &request.name)?;
        let is_last = request.name == LAST;
        let ledger = self.ledger.reader().clone();
        let wanted = name.clone();
        let found = self.view.query(move |rows| {
            let mut runs = visibility.runs_named(rows, &wanted)?;
            // Where several teams have used the id, each command says what that means to it.
            runs.truncate(1);
            if runs.is_empty() && is_last {
                runs.extend(latest_in(rows, &ledger, &visibility, &request.folders)?);
            } else if runs.is_empty() {
                let is_meant = |run: &Run| {
                    visibility.sees(&run.actor)
                        && wanted.team.as_ref().is_none_or(|team| *team == run.key.team)
                };
                runs = view::with_prefix(rows, &wanted.id, MOST_NAMED, is_meant)?;
            }
            runs.into_iter()
                .map(|run| visibility.show(rows, &ledger, run))
                .collect::<Result<Vec<_>, _>>()
        });
        match <[proto::Run; 1]>::try_from(found.await?) {
            Ok([run]) => Ok(run),
            Err(none) if none.is_empty() && is_last => Err(Error::NotFound(
                "no run was made in this folder; `deedlog runs list` shows those there are".into(),
            )),
            Err(none) if none.is_empty() => Err(no_run(&name)),
            Err(several) => {
                let names: Vec<String> = several.into_iter().map(|run| run.id).collect();
                Err(Error::Invalid(format!(
                    "several runs match {name}; name one: {}",
                    names.join(" or ")
                )))
            }
        }
    }
}

/// The latest run in the first of `folders` that has one. A run in which nothing was said or done does not count.
fn latest_in(
    rows: &Rows<'_>,
    ledger: &Reader,
    visibility: &Visibility,
    folders: &[String],
) -> Result<Option<Run>, ViewError> {
    let mut best = None;
    let mut nearer = folders;
    view::latest(rows, Place::LATEST, |run| {
        let is_empty = run.turns == 0 && run.allowed.total() + run.refused_calls == 0;
        let start = turns::start_of(ledger, visibility, &run)?.filter(|_| !is_empty);
        if let Some(at) =
            start.and_then(|start| nearer.iter().position(|folder| *folder == start.workspace))
        {
            nearer = &nearer[..at];
            best = Some(run);
        }
        Ok(!nearer.is_empty())
    })?;
    Ok(best)
}
