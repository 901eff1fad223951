//! Listing memories, and the audit of one. What an agent reads is recorded; a person's browsing is not.

use std::collections::BTreeSet;
use std::sync::Arc;

use deedlog_chain::{Entry, Seq};
use deedlog_events::Id;
use deedlog_events::identity::Principal;
use deedlog_events::memory::{self as events, Command, MemoryEvent, Outcome, Status, Texts};
use deedlog_store::Detail;
use deedlog_views::memory::{self, Revision};

use super::desk::has_expired;
use super::{Asker, Draft, Identity, Item, Provenance, Step, input};
use crate::{Error, Node};

const DEFAULT_LIMIT: u32 = 20;

#[derive(Debug, Clone, Default)]
pub struct Listing {
    /// A status, `pending` for the review queue, or empty for any.
    pub status: String,
    pub limit: Option<u32>,
    pub as_of: String,
    pub cursor: Option<u64>,
}

pub struct Listed {
    pub items: Vec<Item>,
    pub next_cursor: Option<u64>,
    pub recorded: Option<Seq>,
}

pub struct Audit {
    pub recorded: Option<Seq>,
    pub memory: Item,
    pub steps: Vec<Step>,
    pub events: Vec<Entry>,
    pub provenance: Provenance,
}

pub(super) fn handed(items: &[Item]) -> Vec<(Id, u32)> {
    items
        .iter()
        .map(|item| (item.revision.state.id.clone(), item.revision.state.revision))
        .collect()
}

impl Node {
    pub async fn list_memories(
        self: &Arc<Self>,
        caller: &Principal,
        identity: Identity,
        listing: Listing,
    ) -> Result<Listed, Error> {
        let asker = Arc::new(Asker::reader(caller, identity)?);
        let (limit, as_of) =
            (input::limit("limit", listing.limit, DEFAULT_LIMIT)?, input::as_of(&listing.as_of)?);
        let is_queue = listing.status == "pending";
        let status: Option<Status> = (!is_queue && !listing.status.is_empty())
            .then(|| Error::parse("status", &listing.status))
            .transpose()?;
        let page = self.at_desk(&asker, move |desk| {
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
                if desk.shows(&memory.state)? {
                    found.extend(memory::as_of(desk.rows, &memory, as_of)?.filter(is_listed));
                }
                Ok(found.len() <= limit)
            };
            match listing.cursor.map(Seq) {
                after if is_queue => memory::waiting(desk.rows, after.unwrap_or_default(), visit)?,
                before => memory::newest(desk.rows, before.unwrap_or(Seq(u64::MAX)), visit)?,
            }
            let next = (found.len() > limit).then(|| found[limit - 1].created.0.0);
            Ok((
                found
                    .into_iter()
                    .take(limit)
                    .map(|memory| desk.item(memory))
                    .collect::<Result<Vec<_>, _>>()?,
                next,
            ))
        });
        let (items, next_cursor) = page.await?;
        let recorded = self.record_if_agent(&asker, Command::RecentMemoryCommits, &items).await?;
        Ok(Listed { items, next_cursor, recorded })
    }

    pub async fn audit_memory(
        self: &Arc<Self>,
        caller: &Principal,
        identity: Identity,
        memory_id: &str,
        as_of: &str,
    ) -> Result<Audit, Error> {
        let asker = Arc::new(Asker::reader(caller, identity)?);
        let (id, as_of) = (
            events::artifact_of(&input::required_id("memory_id", memory_id)?),
            input::as_of(as_of)?,
        );
        let audit = self.at_desk(&asker, move |desk| {
            let stood = memory::as_of(desk.rows, &desk.find(&id)?, as_of)?
                .ok_or_else(|| Error::NotFound(format!("{id} did not exist then")))?;
            let revisions: Vec<Revision> = memory::revisions(desk.rows, &id)?
                .into_iter()
                .filter(|revision| revision.seq <= stood.seq)
                .collect();
            let on_stream = desk
                .ledger
                .stream(&events::stream(&id), Seq(1), usize::MAX)?
                .into_iter()
                .filter(|seq| as_of.is_none() || *seq <= stood.seq);
            let seqs: BTreeSet<Seq> =
                on_stream.chain(revisions.iter().map(|revision| revision.seq)).collect();
            Ok(Audit {
                recorded: None,
                steps: revisions
                    .into_iter()
                    .map(|revision| desk.step(revision))
                    .collect::<Result<_, _>>()?,
                events: seqs
                    .into_iter()
                    .map(|seq| desk.ledger.get(seq, Detail::Facts))
                    .collect::<Result<_, _>>()?,
                provenance: desk.provenance(&stood)?,
                memory: desk.whole_item(stood)?,
            })
        });
        let audit = audit.await?;
        Ok(Audit {
            recorded: self
                .record_if_agent(&asker, Command::MemoryAudit, std::slice::from_ref(&audit.memory))
                .await?,
            ..audit
        })
    }

    async fn record_if_agent(
        &self,
        asker: &Asker,
        command: Command,
        items: &[Item],
    ) -> Result<Option<Seq>, Error> {
        if asker.is_person {
            return Ok(None);
        }
        self.record_read(
            asker,
            MemoryEvent { handed: handed(items), ..asker.event(command, Outcome::Read, None) },
            None,
        )
        .await
        .map(Some)
    }

    /// Nothing is handed out before this is synced.
    pub(super) async fn record_read(
        &self,
        asker: &Asker,
        facts: MemoryEvent,
        texts: Option<Texts>,
    ) -> Result<Seq, Error> {
        let positions = self
            .ledger
            .append(&asker.viewer.principal, vec![Draft { facts, texts }.into_event(None)])
            .await?;
        Ok(positions.first().map(|position| position.seq).unwrap_or_default())
    }
}
