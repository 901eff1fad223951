//! Listing memories, and the audit of one. What an agent reads is recorded; a person's browsing is not.

use std::collections::BTreeSet;
use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_command::{Caller, Error};
use deedlog_events::memory::{Command, MemoryEvent, Outcome, Status, Texts};
use deedlog_events::{Id, memory as events};
use deedlog_proto::{
    AuditMemoryRequest, AuditMemoryResponse, ListMemoriesRequest, ListMemoriesResponse, MemoryItem,
};
use deedlog_store::Detail;

use super::input;
use crate::caller::MemoryCaller;
use crate::command::Draft;
use crate::states::has_expired;
use crate::view::{self, Revision};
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
        let page = self.read(&caller, move |reader| {
            let mut found = Vec::new();
            let visit = |memory: Revision| {
                let is_listed = |stood: &Revision| {
                    status.is_none_or(|status| stood.state.status == status)
                        && if is_queue {
                            !has_expired(stood)
                        } else {
                            stood.state.corrects.is_none()
                        }
                };
                if reader.shows(&memory.state)? {
                    found.extend(view::as_of(reader.rows, &memory, as_of)?.filter(is_listed));
                }
                Ok(found.len() <= limit)
            };
            match request.cursor.map(Seq) {
                after if is_queue => view::waiting(reader.rows, after.unwrap_or_default(), visit)?,
                before => {
                    let end = reader.last_entry(as_of)?.next();
                    view::newest(reader.rows, before.map_or(end, |before| before.min(end)), visit)?
                }
            }
            let next = (found.len() > limit).then(|| found[limit - 1].created.0.0);
            Ok((
                found
                    .into_iter()
                    .take(limit)
                    .map(|memory| reader.item(memory))
                    .collect::<Result<Vec<_>, _>>()?,
                next,
            ))
        });
        let (memories, next_cursor) = page.await?;
        let (seq, hash) =
            self.record_if_agent(&caller, Command::RecentMemoryCommits, &memories).await?.unzip();
        Ok(ListMemoriesResponse { memories, next_cursor, seq, hash })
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
            Ok(AuditMemoryResponse {
                revisions: revisions.collect::<Result<_, _>>()?,
                events: events.collect::<Result<_, _>>()?,
                provenance_links: vec![reader.provenance(&stood)?],
                memory: Some(reader.whole_item(stood)?),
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
