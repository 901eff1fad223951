//! Lists, single rows and counts.

use deedlog_command::{Caller, Error, given, require, require_role};
use deedlog_events::call::Code;
use deedlog_events::zone::Zone;
use deedlog_policy::access::Action;
use deedlog_proto::{
    ActivityFilter, ActivityRow, Count, GetActivityRequest, HistogramRequest, HistogramResponse,
    ListActivityRequest, ListActivityResponse, SummarizeActivityRequest, SummarizeActivityResponse,
};
use rayon::prelude::*;

use crate::Activity;
use crate::message::Depth;
use crate::scope::Scope;
use crate::view::{self, Field, Filter, Row, RowType, Selection};

const DEFAULT_LIMIT: u32 = 50;
const MAX_LIMIT: u32 = 1000;
const MAX_OFFSET: u32 = 100_000;
const TOP: usize = 20;

/// The length of a page of rows or runs.
pub fn page_limit(limit: Option<u32>) -> Result<usize, Error> {
    match limit.unwrap_or(DEFAULT_LIMIT) {
        limit @ 1..=MAX_LIMIT => Ok(limit as usize),
        _ => Err(Error::Invalid(format!("limit must be from 1 to {MAX_LIMIT}"))),
    }
}

impl Activity {
    pub async fn list(
        &self,
        caller: &Caller,
        request: ListActivityRequest,
    ) -> Result<ListActivityResponse, Error> {
        let Some(limit) = page_limit(request.limit).ok().filter(|_| request.offset <= MAX_OFFSET)
        else {
            return Err(Error::Invalid(format!(
                "limit must be from 1 to {MAX_LIMIT}, and offset at most {MAX_OFFSET}; use the cursor to go further"
            )));
        };
        let cursor = Error::parse_optional("cursor", given(&request.cursor))?;
        let scope = self.scope(caller, request.filter).await?;
        let page = self.view.query(move |rows| {
            let selection = scope.select(rows)?;
            let (page, next) = selection.page(cursor, request.offset as usize, limit)?;
            let shown = page.into_par_iter().map(|row| scope.show(row, Depth::Brief));
            Ok(ListActivityResponse {
                activities: shown.collect::<Result<_, _>>()?,
                total: selection.total(),
                as_of_seq: rows.seq()?.0,
                next_cursor: next.map(|place| place.to_string()),
            })
        });
        Ok(page.await?)
    }

    /// One row, with its arguments and response.
    pub async fn get(
        &self,
        caller: &Caller,
        request: GetActivityRequest,
    ) -> Result<ActivityRow, Error> {
        let scope = self.scope(caller, None).await?;
        let id = request.id.clone();
        let shown = self.view.query(move |rows| match view::get(rows, &id)? {
            Some(row) if scope.matches(&row)? => Ok(Some(scope.show(row, Depth::Whole)?)),
            _ => Ok(None),
        });
        shown
            .await?
            .ok_or_else(|| Error::NotFound(format!("no activity has the id {:?}", request.id)))
    }

    pub async fn summarize(
        &self,
        caller: &Caller,
        request: SummarizeActivityRequest,
    ) -> Result<SummarizeActivityResponse, Error> {
        let scope = self.scope(caller, request.filter).await?;
        let summary = self.view.query(move |rows| {
            let selection = scope.select_to_count(rows)?;
            let top = |field| {
                selection.counts(field).map(|counts| counts.into_iter().take(TOP).collect())
            };
            Ok(SummarizeActivityResponse {
                total: selection.total(),
                as_of_seq: rows.seq()?.0,
                by_status: top(Field::Status)?,
                by_type: top(Field::Type)?,
                by_class: top(Field::Class)?,
                top_servers: top(Field::Server)?,
                top_tools: top(Field::Tool)?,
                top_agents: top(Field::Agent)?,
            })
        });
        Ok(summary.await?)
    }

    /// How many rows of the whole ledger have each status.
    pub async fn count_statuses(&self, caller: &Caller) -> Result<Vec<Count>, Error> {
        require(caller, Action::ReadFacts)?;
        let scope = self.scope(caller, None).await?;
        Ok(self.view.query(move |rows| scope.select(rows)?.counts(Field::Status)).await?)
    }

    /// How many calls of the whole ledger each rule has denied, the most first.
    pub async fn count_denials(&self, caller: &Caller) -> Result<Vec<Count>, Error> {
        require(caller, Action::ReadFacts)?;
        let denied = Filter::default().and(Field::Code, Code::RuleDenied.as_str());
        Ok(self
            .view
            .query(move |rows| Selection::new(rows, &denied)?.counts(Field::DeniedBy))
            .await?)
    }

    /// Hands each matching row that the caller sees to `add`, in the order of arrival.
    pub async fn gather<T: Default + Send + 'static>(
        &self,
        caller: &Caller,
        filter: Option<ActivityFilter>,
        add: fn(&mut T, Row),
    ) -> Result<T, Error> {
        require_role(caller, Action::ReadFacts)?;
        let scope = self.scope(caller, filter).await?;
        let gathered = self.view.query(move |rows| {
            let mut gathered = T::default();
            for row in scope.select(rows)?.rows() {
                add(&mut gathered, row?);
            }
            Ok(gathered)
        });
        Ok(gathered.await?)
    }

    /// The matching rows, counted over time.
    pub async fn histogram(
        &self,
        caller: &Caller,
        request: HistogramRequest,
    ) -> Result<HistogramResponse, Error> {
        let scope = self.scope(caller, request.filter).await?;
        let zone: Zone =
            Error::parse_optional("time_zone", given(&request.time_zone))?.unwrap_or_default();
        Ok(self.view.query(move |rows| scope.select_to_count(rows)?.histogram(&zone)).await?)
    }

    /// A filter's type must be one of ours, or one that an import brought.
    pub(crate) async fn scope(
        &self,
        caller: &Caller,
        wanted: Option<ActivityFilter>,
    ) -> Result<Scope, Error> {
        let wanted = wanted.unwrap_or_default();
        let scope = Scope::new(self, caller, &wanted)?;
        if let Err(unknown) = Error::parse_optional::<RowType>("type", given(&wanted.r#type)) {
            let filter = Filter::default().and(Field::Type, wanted.r#type);
            let imported = self.view.query(move |rows| Ok(Selection::new(rows, &filter)?.total()));
            if imported.await? == 0 {
                return Err(unknown);
            }
        }
        Ok(scope)
    }
}
