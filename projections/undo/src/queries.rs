//! Lists, single runs, and runs as they change.

use std::collections::BTreeSet;

use deedlog_activity::page_limit;
use deedlog_command::{Caller, Error, Pages, given};
use deedlog_engine::{Rows, ViewError};
use deedlog_events::origin::Client;
use deedlog_events::run::RunName;
use deedlog_events::{Decoded, time};
use deedlog_proto as proto;
use deedlog_proto::{
    ActivityFilter, GetRunRequest, GetRunResponse, ListActivityRequest, ListRunsRequest,
    ListRunsResponse, SummarizeActivityRequest, WatchRunsRequest,
};
use deedlog_store::Reader;
use futures::{StreamExt, TryStreamExt};

use crate::Runs;
use crate::turns::{self, PageEnds};
use crate::view::{self, Place, Run};
use crate::visibility::Visibility;

impl Runs {
    /// The most recently active first. An empty field filters nothing.
    pub async fn list(
        &self,
        caller: &Caller,
        request: ListRunsRequest,
    ) -> Result<ListRunsResponse, Error> {
        let ListRunsRequest { agent, since, limit, cursor, client, folder } = request;
        let cursor = Error::parse_optional("cursor", given(&cursor))?;
        let limit = page_limit(limit)?;
        let client: Option<Client> = Error::parse_optional("client", given(&client))?;
        let visibility = Visibility::of(caller)?;
        let since_us = parse_since(&since)?.unwrap_or(i64::MIN);
        let ledger = self.ledger.reader().clone();
        let page = self.view.query(move |rows| {
            let mut found = Vec::new();
            view::latest(rows, cursor.unwrap_or(Place::LATEST), |run| {
                let is_recent = run.updated_us >= since_us;
                if is_recent
                    && visibility.sees(&run.actor)
                    && (agent.is_empty() || run.agent == agent)
                    && (client.is_none() || run.client == client)
                    && (folder.is_empty()
                        || turns::start_of(&ledger, &visibility, &run)?
                            .is_some_and(|start| start.folder == folder))
                {
                    found.push(run);
                }
                Ok(is_recent && found.len() <= limit)
            })?;
            let next_cursor = (found.len() > limit).then(|| found[limit - 1].place().to_string());
            found.truncate(limit);
            let runs = found
                .into_iter()
                .map(|run| visibility.show(rows, &ledger, run))
                .collect::<Result<_, _>>()?;
            Ok(ListRunsResponse { runs, as_of_seq: rows.seq()?.0, next_cursor })
        });
        Ok(page.await?)
    }

    /// One run, with its counts and a page of its timeline.
    pub async fn get(
        &self,
        caller: &Caller,
        request: GetRunRequest,
    ) -> Result<GetRunResponse, Error> {
        let GetRunRequest { id, limit, cursor, from_turn } = request;
        let name = Error::parse("id", &id)?;
        let run = self.find(caller, &name).await?;
        let run_id = RunName::from(run.key.clone()).into();
        let filter = Some(ActivityFilter { run_id, ..ActivityFilter::default() });
        let is_newest = cursor.is_empty();
        let timeline = ListActivityRequest { filter: filter.clone(), limit, cursor, offset: 0 };
        let (page, summary) = tokio::try_join!(
            self.activity.list(caller, timeline),
            self.activity.summarize(caller, SummarizeActivityRequest { filter }),
        )?;
        let visibility = Visibility::of(caller)?;
        let ledger = self.ledger.reader().clone();
        let shown = self.view.query(move |rows| {
            let mut timeline = page.activities.clone();
            let ends = PageEnds { is_newest, is_oldest: page.next_cursor.is_none() };
            let prompts = view::prompts(rows, &run.key)?;
            let reached = turns::number(&prompts, &mut timeline, ends);
            let wanted = from_turn.map_or(reached, |first| turns::starting_at(first, &prompts));
            Ok(GetRunResponse {
                turns: turns::show(&ledger, &visibility, &prompts, wanted)?,
                run: Some(visibility.show_as(name.clone(), &ledger, run.clone())?),
                timeline,
                total: page.total,
                by_status: summary.by_status.clone(),
                next_cursor: page.next_cursor.clone(),
            })
        });
        Ok(shown.await?)
    }

    /// The one run that `name` means to this caller.
    pub async fn find(&self, caller: &Caller, name: &RunName) -> Result<Run, Error> {
        let visibility = Visibility::of(caller)?;
        let wanted = name.clone();
        let found = self.view.query(move |rows| visibility.runs_named(rows, &wanted));
        match <[Run; 1]>::try_from(found.await?) {
            Ok([run]) => Ok(run),
            Err(none) if none.is_empty() => Err(no_run(name)),
            Err(several) => {
                let names = several.into_iter().map(|run| RunName::from(run.key).to_string());
                let names = names.collect::<Vec<_>>().join(" or ");
                Err(Error::Invalid(format!("several teams have a run {name}; name one: {names}")))
            }
        }
    }

    /// Each run that an entry changes, as it now stands. So changes that come close together are given as one.
    pub async fn watch(
        &self,
        caller: &Caller,
        request: WatchRunsRequest,
    ) -> Result<Pages<proto::Run>, Error> {
        let visibility = Visibility::of(caller)?;
        let view = self.view.clone();
        let ledger = self.ledger.reader().clone();
        let pages = self.ledger.watch_decoded(caller, request.from_seq);
        let changed = pages.and_then(move |page| {
            let view = view.clone();
            let visibility = visibility.clone();
            let ledger = ledger.clone();
            async move {
                Ok(view.query(move |rows| changed_by(rows, &ledger, &page, &visibility)).await?)
            }
        });
        Ok(changed.boxed())
    }
}

fn changed_by(
    rows: &Rows<'_>,
    ledger: &Reader,
    page: &[Decoded],
    visibility: &Visibility,
) -> Result<Vec<proto::Run>, ViewError> {
    let ids = page.iter().filter_map(|entry| view::id_of(rows, entry).transpose());
    let mut changed = Vec::new();
    for id in ids.collect::<Result<BTreeSet<_>, _>>()? {
        changed.extend(view::get(rows, &id)?);
    }
    // One that a later entry has changed comes with that entry's page, in order.
    let last = page.last().map(|entry| entry.record.seq);
    changed.retain(|run| Some(run.updated_seq) <= last && visibility.sees(&run.actor));
    changed.sort_by_key(|run| run.updated_seq);
    changed.into_iter().map(|run| visibility.show(rows, ledger, run)).collect()
}

pub(crate) fn parse_since(since: &str) -> Result<Option<i64>, Error> {
    let parsed = (!since.is_empty()).then(|| time::parse(since)).transpose();
    parsed.map_err(|error| Error::Invalid(format!("since {error}")))
}

pub(crate) fn no_run(id: &RunName) -> Error {
    Error::NotFound(format!("there is no run {id}; `deedlog runs list` shows those there are"))
}
