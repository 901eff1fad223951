//! Runs: what each did, how it is taken back, and what followed a memory.

mod inverse;
mod plan;
mod step;
mod trace;
mod undoing;

use deedlog_events::run::{RunKey, RunName, Team};
use std::collections::BTreeSet;
use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_events::identity::Principal;
use deedlog_events::time;
use deedlog_policy::access::{Action, allows};
use deedlog_store::Detail;
use deedlog_views::activity::{Field, Filter, Row, Selection};
use deedlog_views::runs::{self, Run};
use deedlog_views::{Rows, ViewError};
use futures::{Stream, TryStreamExt};

pub use self::plan::Extent;
pub use self::step::{Step, Verdict};
pub use self::trace::{Deed, HandedRun, Origin, Subject, Trace};
pub use self::undoing::Claim;
pub(crate) use self::undoing::Claims;
use crate::activity::MAX_LIMIT;
use crate::{Error, Node, require};

/// A run, and the name by which its reader can ask for it again.
pub struct NamedRun {
    pub name: RunName,
    pub run: Run,
}

pub struct Page {
    pub runs: Vec<NamedRun>,
    pub as_of: Seq,
    pub next_cursor: Option<Seq>,
}

/// How much of the record a caller sees: as in activity, an agent sees its own.
#[derive(Clone)]
struct Sight {
    only: Option<String>,
    team: Team,
    reads_content: bool,
}

impl Sight {
    fn of(caller: &Principal) -> Result<Self, Error> {
        require(caller, Action::ReadOwnActivity)?;
        let only = require(caller, Action::ReadFacts).is_err().then(|| caller.name.clone());
        let reads_content = only.is_some() || allows(caller.grant.role, Action::ReadContent);
        Ok(Self { only, team: caller.grant.team(), reads_content })
    }

    fn sees(&self, actor: &str) -> bool {
        self.only.as_ref().is_none_or(|own| own == actor)
    }

    /// The runs that a name can mean to this caller. Its own team's run goes before any other.
    fn runs_named(&self, rows: &Rows<'_>, name: &RunName) -> Result<Vec<Run>, ViewError> {
        let own = RunKey {
            id: name.id.clone(),
            team: name.team.clone().unwrap_or_else(|| self.team.clone()),
        };
        let is_exact = name.team.is_some() || !self.team.is_none();
        if let Some(run) = runs::get(rows, &own)?.filter(|_| is_exact) {
            return Ok(Vec::from_iter(self.sees(&run.actor).then_some(run)));
        } else if name.team.is_some() {
            return Ok(Vec::new());
        }
        let mut found = runs::with_id(rows, &name.id)?;
        found.retain(|run| self.sees(&run.actor));
        Ok(found)
    }

    /// The run's id alone, unless that could mean another run.
    fn name(&self, rows: &Rows<'_>, run: Run) -> Result<NamedRun, ViewError> {
        let id_alone = RunName { id: run.key.id.clone(), team: None };
        let is_clear = self.runs_named(rows, &id_alone)?.iter().all(|other| other.key == run.key);
        Ok(NamedRun { name: if is_clear { id_alone } else { run.key.clone().into() }, run })
    }
}

impl Node {
    /// The most recently active first. An empty `agent` or `since` filters nothing.
    pub async fn list_runs(
        &self,
        caller: &Principal,
        agent: &str,
        since: &str,
        cursor: Option<Seq>,
        limit: usize,
    ) -> Result<Page, Error> {
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(Error::Invalid(format!("limit must be from 1 to {MAX_LIMIT}")));
        }
        let (sight, agent) = (Sight::of(caller)?, agent.to_owned());
        let since_us = parse_since(since)?.unwrap_or(i64::MIN);
        let page = self.views.query(&self.views.runs, move |rows| {
            let mut found = Vec::new();
            runs::latest(rows, cursor.unwrap_or(Seq(u64::MAX)), |run| {
                let is_recent = run.updated_us >= since_us;
                if is_recent && sight.sees(&run.actor) && (agent.is_empty() || run.agent == agent) {
                    found.push(run);
                }
                is_recent && found.len() <= limit
            })?;
            let next_cursor = (found.len() > limit).then(|| found[limit - 1].updated_seq);
            found.truncate(limit);
            let runs =
                found.into_iter().map(|run| sight.name(rows, run)).collect::<Result<_, _>>()?;
            Ok(Page { runs, as_of: rows.seq()?, next_cursor })
        });
        Ok(page.await?)
    }

    pub async fn get_run(&self, caller: &Principal, name: &RunName) -> Result<NamedRun, Error> {
        let sight = Sight::of(caller)?;
        let wanted = name.clone();
        let found = self.views.query(&self.views.runs, move |rows| sight.runs_named(rows, &wanted));
        match <[Run; 1]>::try_from(found.await?) {
            Ok([run]) => Ok(NamedRun { name: name.clone(), run }),
            Err(none) if none.is_empty() => Err(no_run(name)),
            Err(several) => {
                let names = several.into_iter().map(|run| RunName::from(run.key).to_string());
                let names = names.collect::<Vec<_>>().join(" or ");
                Err(Error::Invalid(format!("several teams have a run {name}; name one: {names}")))
            }
        }
    }

    /// Each run that an entry changes, from entry `from` on, or from now. It is given as it now
    /// stands, so changes that come close together are given as one.
    pub fn watch_runs(
        self: &Arc<Self>,
        caller: &Principal,
        from: Option<Seq>,
    ) -> Result<impl Stream<Item = Result<Vec<NamedRun>, Error>> + use<>, Error> {
        let (node, sight) = (Arc::clone(self), Sight::of(caller)?);
        let pages = self.follow(caller, from.unwrap_or(self.reader().head().next()), Detail::Facts);
        Ok(pages.and_then(move |page| {
            let (node, sight) = (Arc::clone(&node), sight.clone());
            async move {
                let query = node.views.query(&node.views.runs, move |rows| {
                    let records = || page.iter().map(|entry| &entry.record);
                    let ids = records().filter_map(|record| runs::id_of(rows, record).transpose());
                    let mut changed = Vec::new();
                    for id in ids.collect::<Result<BTreeSet<_>, _>>()? {
                        changed.extend(runs::get(rows, &id)?);
                    }
                    // One that a later entry has changed comes with that entry's page, in order.
                    let last = records().next_back().map(|record| record.seq);
                    changed.retain(|run| Some(run.updated_seq) <= last && sight.sees(&run.actor));
                    changed.sort_by_key(|run| run.updated_seq);
                    changed.into_iter().map(|run| sight.name(rows, run)).collect()
                });
                Ok(query.await?)
            }
        }))
    }
}

/// A run's activity rows that `keep` accepts, in the order of arrival.
fn rows_of(
    rows: &Rows<'_>,
    run: &RunKey,
    keep: impl Fn(&Row) -> bool,
) -> Result<Vec<Row>, ViewError> {
    let filter = Filter::of_run(run.clone());
    Selection::new(rows, &filter)?.rows().filter(|row| row.as_ref().map_or(true, &keep)).collect()
}

/// The rows of the calls that undid `call`, whose arguments are a copy of its snapshot.
pub(crate) fn compensations(rows: &Rows<'_>, call: &Row) -> Result<Vec<Row>, ViewError> {
    let Some(run) = call.run() else { return Ok(Vec::new()) };
    Selection::new(rows, &Filter::of_run(run).and(Field::Undoes, &call.id))?.rows().collect()
}

fn parse_since(since: &str) -> Result<Option<i64>, Error> {
    let parsed = (!since.is_empty()).then(|| time::parse(since)).transpose();
    parsed.map_err(|error| Error::Invalid(format!("since {error}")))
}

fn no_run(id: &RunName) -> Error {
    Error::NotFound(format!("there is no run {id}; `deedlog runs list` shows those there are"))
}
