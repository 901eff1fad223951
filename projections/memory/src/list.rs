//! Listing memories, and the audit of one. What an agent reads is recorded; a person's browsing is not.

use std::collections::BTreeSet;
use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_command::{Caller, Error};
use deedlog_engine::ViewError;
use deedlog_events::memory::{Command, MemoryEvent, Outcome, Status, Texts};
use deedlog_events::{Id, memory as events, time};
use deedlog_proto::{
    AuditMemoryRequest, AuditMemoryResponse, ListMemoriesRequest, ListMemoriesResponse, MemoryItem,
};
use deedlog_store::Detail;

use super::input::{self, MAX_QUERY_CHARS};
use crate::caller::MemoryCaller;
use crate::command::Draft;
use crate::reader::MemoryReader;
use crate::states::has_expired;
use crate::view::{self, AsOf, Revision};
use crate::{Memory, messages};

const DEFAULT_LIMIT: u32 = 20;

/// The ids and revisions of `items`, for the event that records who was given them.
pub(crate) fn handed(items: &[MemoryItem]) -> Vec<(Id, u32)> {
    items.iter().filter_map(|item| Some((item.id.parse().ok()?, item.revision))).collect()
}

impl Memory {
    pub async fn list(
        self: &Arc<Self>,
        caller: &Caller,
        request: ListMemoriesRequest,
    ) -> Result<ListMemoriesResponse, Error> {
        let caller = MemoryCaller::for_read(caller, request.identity)?;
        let limit = input::limit("limit", request.limit, DEFAULT_LIMIT)?;
        let as_of = input::as_of(&request.as_of)?;
        let is_queue = request.status == "pending";
        let status: Option<Status> = (!is_queue && !request.status.is_empty())
            .then(|| Error::parse("status", &request.status))
            .transpose()?;
        let query = input::text("query", &request.query, MAX_QUERY_CHARS)?;
        let page = if query.is_empty() {
            let listing =
                Listing { is_queue, status, as_of, limit, cursor: request.cursor.map(Seq) };
            self.read(&caller, move |reader| reader.page(&listing)).await?
        } else if !is_queue && status.is_none_or(|status| status == Status::Active) {
            let skipped = request.cursor.unwrap_or_default() as usize;
            let end = skipped.saturating_add(limit);
            let ranked = self.ranked(&caller, query, as_of, end.saturating_add(1)).await?;
            ListMemoriesResponse {
                next_cursor: (ranked.len() > end).then_some(end as u64),
                memories: ranked.into_iter().skip(skipped).take(limit).collect(),
                ..ListMemoriesResponse::default()
            }
        } else {
            return Err(Error::Invalid(
                "a query finds only active memories, so it takes no other status".into(),
            ));
        };
        let as_of_time = as_of.map(|point| self.time_of(point)).transpose()?.flatten();
        let (seq, hash) = self
            .record_if_agent(&caller, Command::RecentMemoryCommits, &page.memories)
            .await?
            .unzip();
        Ok(ListMemoriesResponse { seq, hash, as_of_time, ..page })
    }

    /// None before the first entry.
    fn time_of(&self, point: AsOf) -> Result<Option<String>, Error> {
        let ledger = self.ledger.reader();
        Ok(match point {
            AsOf::TimeUs(time_us) => Some(time::format(time_us)),
            AsOf::Seq(seq) => match seq.min(ledger.head()) {
                Seq(0) => None,
                seq => Some(time::format(ledger.get(seq, Detail::Facts)?.record.time_us)),
            },
        })
    }

    pub async fn audit(
        self: &Arc<Self>,
        caller: &Caller,
        request: AuditMemoryRequest,
    ) -> Result<AuditMemoryResponse, Error> {
        let caller = MemoryCaller::for_read(caller, request.identity)?;
        let id = events::artifact_of(&input::required_id("memory_id", &request.memory_id)?);
        let as_of = input::as_of(&request.as_of)?;
        let audit = self.read(&caller, move |reader| {
            let stood = view::as_of(reader.rows, &reader.find(&id)?, as_of)?
                .ok_or_else(|| Error::NotFound(format!("{id} did not exist then")))?;
            let revisions: Vec<Revision> = view::revisions(reader.rows, &id)?
                .into_iter()
                .filter(|revision| revision.seq <= stood.seq)
                .collect();
            let on_stream = reader
                .ledger
                .stream(&events::stream(&id), Seq(1), usize::MAX)?
                .into_iter()
                .filter(|seq| as_of.is_none() || *seq <= stood.seq);
            let seqs: BTreeSet<Seq> =
                on_stream.chain(revisions.iter().map(|revision| revision.seq)).collect();
            let revisions = revisions.into_iter().map(|revision| reader.revision(revision));
            let events = seqs
                .into_iter()
                .map(|seq| reader.ledger.get(seq, Detail::Facts).map(messages::event));
            let item = reader.whole_item(stood.clone())?;
            Ok(AuditMemoryResponse {
                revisions: revisions.collect::<Result<_, _>>()?,
                events: events.collect::<Result<_, _>>()?,
                provenance_links: vec![reader.provenance(&stood)?],
                memory: Some(if as_of.is_none() {
                    reader.with_choices(item, &stood)?
                } else {
                    item
                }),
                ..AuditMemoryResponse::default()
            })
        });
        let audit = audit.await?;
        let (seq, hash) = self
            .record_if_agent(&caller, Command::MemoryAudit, audit.memory.as_slice())
            .await?
            .unzip();
        Ok(AuditMemoryResponse { seq, hash, ..audit })
    }

    async fn record_if_agent(
        &self,
        caller: &MemoryCaller,
        command: Command,
        items: &[MemoryItem],
    ) -> Result<Option<(u64, String)>, Error> {
        if caller.is_person {
            return Ok(None);
        }
        self.record_read(
            caller,
            MemoryEvent { handed: handed(items), ..caller.event(command, Outcome::Read, None) },
            None,
        )
        .await
        .map(Some)
    }

    /// Nothing is handed out before this is synced. It gives the entry's seq and hash.
    pub(crate) async fn record_read(
        &self,
        caller: &MemoryCaller,
        facts: MemoryEvent,
        texts: Option<Texts>,
    ) -> Result<(u64, String), Error> {
        let event = Draft { facts, texts }.into_event(None);
        let positions = self.ledger.append(&caller.viewer.principal, vec![event]).await?;
        Ok((positions[0].seq.0, positions[0].hash.to_string()))
    }
}

struct Listing {
    is_queue: bool,
    status: Option<Status>,
    as_of: Option<AsOf>,
    limit: usize,
    cursor: Option<Seq>,
}

impl MemoryReader<'_> {
    /// The revision under which a memory is listed, if it is.
    fn listed(&self, memory: &Revision, listing: &Listing) -> Result<Option<Revision>, ViewError> {
        let is_listed = |stood: &Revision| {
            listing.status.is_none_or(|status| stood.state.status == status)
                && if listing.is_queue {
                    !has_expired(stood)
                } else {
                    stood.state.corrects.is_none()
                }
        };
        if !self.shows(&memory.state)? {
            return Ok(None);
        }
        Ok(view::as_of(self.rows, memory, listing.as_of)?.filter(is_listed))
    }

    fn page(&self, listing: &Listing) -> Result<ListMemoriesResponse, Error> {
        let Listing { is_queue, as_of, limit, cursor, .. } = *listing;
        let mut found = Vec::new();
        let mut waiting = 0;
        if is_queue {
            view::waiting(self.rows, Seq(0), |memory| {
                let listed = self.listed(&memory, listing)?;
                waiting += u64::from(listed.is_some());
                found.extend(
                    listed.filter(|it| found.len() <= limit && Some(it.created.0) > cursor),
                );
                Ok(true)
            })?;
        } else {
            let end = self.last_entry(as_of)?.next();
            view::newest(self.rows, cursor.map_or(end, |before| before.min(end)), |memory| {
                found.extend(self.listed(&memory, listing)?);
                Ok(found.len() <= limit)
            })?;
        }
        let next_cursor = (found.len() > limit).then(|| found[limit - 1].created.0.0);
        let show = |memory: Revision| {
            let item = self.item(memory.clone())?;
            if is_queue && as_of.is_none() { self.with_choices(item, &memory) } else { Ok(item) }
        };
        Ok(ListMemoriesResponse {
            memories: found.into_iter().take(limit).map(show).collect::<Result<_, _>>()?,
            next_cursor,
            total: is_queue.then_some(waiting),
            ..ListMemoriesResponse::default()
        })
    }
}
