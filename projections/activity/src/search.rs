//! The entries whose content has a text, as far as the caller may read them.

use deedlog_chain::{Entry, Record, Seq};
use deedlog_command::{Caller, Error, given};
use deedlog_engine::{Rows, ViewError};
use deedlog_events::memory::MemoryEvent;
use deedlog_events::session::{RunPrompted, RunStarted};
use deedlog_events::{Facts, time};
use deedlog_proto::{SearchHit, SearchRequest, SearchResponse};
use deedlog_store::Detail;
use deedlog_text::read_newest_first;

use crate::grep::parse_query;
use crate::message::Depth;
use crate::scope::Scope;
use crate::view::{self, Row};
use crate::{Activity, page_limit};

impl Activity {
    pub async fn search(
        &self,
        caller: &Caller,
        request: SearchRequest,
    ) -> Result<SearchResponse, Error> {
        let query = parse_query(&request.text)?;
        let limit = page_limit(request.limit)?;
        let last = given(&request.cursor).map_or(Ok(u64::MAX), str::parse);
        let last = last.map_err(|_| {
            Error::Invalid("cursor must be the next_cursor of an earlier page".into())
        })?;
        let scope = self.scope(caller, None).await?;
        scope.require_content(caller)?;

        let ledger = self.ledger.reader().clone();
        let index = self.text.clone();
        let found = self.view.query(move |rows| {
            let candidates = index.candidates(&query)?.through(rows.seq()?.min(Seq(last)));
            let look = |entry: Entry| {
                let hit = query.find(
                    &entry.record.kind,
                    entry.content.bytes()?,
                    scope.hidden_places(),
                )?;
                Some((
                    search_hit(&entry.record, hit.place, Some(hit.snippet)),
                    Unshown::of(entry.record),
                ))
            };
            let mut hits = Vec::new();
            for batch in read_newest_first(&ledger, &candidates, Detail::Content, look) {
                rows.check_wanted()?;
                for (hit, unshown) in batch?.found {
                    let Some(hit) = show(rows, &scope, hit, &unshown)? else { continue };
                    if hits.len() == limit {
                        return Ok(SearchResponse { hits, next_cursor: Some(hit.seq.to_string()) });
                    }
                    hits.push(hit);
                }
            }
            Ok(SearchResponse { hits, next_cursor: None })
        });
        Ok(found.await?)
    }
}

/// What decides who sees a hit.
struct Unshown {
    row_id: Option<String>,
    actor: String,
}

impl Unshown {
    fn of(record: Record) -> Self {
        Self { row_id: Row::id_of(&record).map(str::to_owned), actor: record.actor }
    }
}

/// A hit without its row.
pub fn search_hit(record: &Record, place: String, snippet: Option<String>) -> SearchHit {
    let started = || RunStarted::of(record).map(|run| (run.run_id, run.occurred_at));
    let prompted = RunPrompted::of(record).map(|prompt| (prompt.run_id, prompt.occurred_at));
    let (run_id, occurred_us) = prompted.or_else(started).unzip();
    let memory = MemoryEvent::of(record)
        .and_then(|event| event.changes.first().map(|state| state.id.clone()).or(event.memory));
    SearchHit {
        seq: record.seq.0,
        timestamp: time::format(record.time_us),
        kind: record.kind.clone(),
        place,
        snippet,
        row: None,
        run_id: run_id.map(String::from),
        occurred_at: time::format(occurred_us.unwrap_or(record.time_us)),
        memory_id: memory.map(String::from),
    }
}

/// None where the caller may not see it.
fn show(
    rows: &Rows<'_>,
    scope: &Scope,
    hit: SearchHit,
    unshown: &Unshown,
) -> Result<Option<SearchHit>, ViewError> {
    let row = unshown.row_id.as_ref().map(|id| view::get(rows, id)).transpose()?.flatten();
    let Some(row) = row else {
        let is_own_run = hit.run_id.is_some() && unshown.actor == scope.caller;
        return Ok((scope.sees_all() || is_own_run).then_some(hit));
    };
    if !scope.reads()(&hit.kind) || !scope.matches(&row)? {
        return Ok(None);
    }
    Ok(Some(SearchHit {
        run_id: row.run_id.clone(),
        occurred_at: time::format(row.occurred_us),
        row: Some(scope.show(row, Depth::Brief)?),
        ..hit
    }))
}
