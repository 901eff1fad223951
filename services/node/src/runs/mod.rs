//! Runs: what each did, how it is taken back, and what followed a memory.

mod inverse;
mod plan;
mod step;
mod trace;
mod undoing;

use std::collections::BTreeSet;
use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_events::identity::Principal;
use deedlog_events::{Id, time};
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

pub struct Page {
    pub runs: Vec<Run>,
    pub as_of: Seq,
    pub next_cursor: Option<Seq>,
}

/// How much of the record a caller sees: as in activity, an agent sees its own.
#[derive(Clone)]
struct Sight {
    only: Option<String>,
    reads_content: bool,
}

impl Sight {
    fn of(caller: &Principal) -> Result<Self, Error> {
        require(caller, Action::ReadOwnActivity)?;
        let only = require(caller, Action::ReadFacts).is_err().then(|| caller.name.clone());
        let reads_content = only.is_some() || allows(caller.grant.role, Action::ReadContent);
        Ok(Self { only, reads_content })
    }

    fn sees(&self, principal: &str) -> bool {
        self.only.as_ref().is_none_or(|own| own == principal)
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
                if is_recent
                    && sight.sees(&run.principal)
                    && (agent.is_empty() || run.agent == agent)
                {
                    found.push(run);
                }
                is_recent && found.len() <= limit
            })?;
            let next_cursor = (found.len() > limit).then(|| found[limit - 1].updated_seq);
            found.truncate(limit);
            Ok(Page { runs: found, as_of: rows.seq()?, next_cursor })
        });
        Ok(page.await?)
    }

    pub async fn get_run(&self, caller: &Principal, id: &Id) -> Result<Run, Error> {
        let (sight, wanted) = (Sight::of(caller)?, id.clone());
        let run = self.views.query(&self.views.runs, move |rows| runs::get(rows, &wanted)).await?;
        run.filter(|run| sight.sees(&run.principal)).ok_or_else(|| no_run(id))
    }

    /// Each run that an entry changes, from entry `from` on, or from now. It is given as it now
    /// stands, so changes that come close together are given as one.
    pub fn watch_runs(
        self: &Arc<Self>,
        caller: &Principal,
        from: Option<Seq>,
    ) -> Result<impl Stream<Item = Result<Vec<Run>, Error>> + use<>, Error> {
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
                    changed
                        .retain(|run| Some(run.updated_seq) <= last && sight.sees(&run.principal));
                    changed.sort_by_key(|run| run.updated_seq);
                    Ok(changed)
                });
                Ok(query.await?)
            }
        }))
    }
}

/// A run's activity rows that `keep` accepts, in the order of arrival.
fn rows_of(rows: &Rows<'_>, run: &str, keep: impl Fn(&Row) -> bool) -> Result<Vec<Row>, ViewError> {
    let filter = Filter { terms: vec![(Field::Run, run.to_owned())], ..Filter::default() };
    Selection::new(rows, &filter)?.rows().filter(|row| row.as_ref().map_or(true, &keep)).collect()
}

/// The rows of the calls that undid `call`, whose arguments are a copy of its snapshot.
pub(crate) fn compensations(rows: &Rows<'_>, call: &Row) -> Result<Vec<Row>, ViewError> {
    let Some(run) = &call.run_id else { return Ok(Vec::new()) };
    let terms = vec![(Field::Undoes, call.id.clone()), (Field::Run, run.clone())];
    Selection::new(rows, &Filter { terms, ..Filter::default() })?.rows().collect()
}

fn parse_since(since: &str) -> Result<Option<i64>, Error> {
    let parsed = (!since.is_empty()).then(|| time::parse(since)).transpose();
    parsed.map_err(|error| Error::Invalid(format!("since {error}")))
}

fn no_run(id: &Id) -> Error {
    Error::NotFound(format!("there is no run {id}; `deedlog runs list` shows those there are"))
}
