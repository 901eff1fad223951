//! Where appends are replicated: the groups that are chained and not yet committed.
//!
//! A group is here before it is synced, so that it travels to the replica while the disk works.

use std::collections::VecDeque;
use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_events::call;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use crate::{Link, NewEvent};

/// How much bulk work may be chained ahead of a call. A larger batch is let in alone.
const BULK_BYTES: usize = 2 * 1024 * 1024;
/// An append of more than this is bulk work, unless it is a call's.
const SMALL_BYTES: usize = 64 * 1024;
const MAX_EVENTS_OF_A_CALL: usize = 4;

pub(crate) struct Backlog {
    groups: watch::Sender<VecDeque<Chained>>,
    bulk_room: Arc<Semaphore>,
}

struct Chained {
    last: Seq,
    links: Vec<Link>,
    _bulk_room: Vec<OwnedSemaphorePermit>,
}

impl Backlog {
    pub(crate) fn new() -> Self {
        Self { groups: watch::Sender::default(), bulk_room: Arc::new(Semaphore::new(BULK_BYTES)) }
    }

    /// Waits until the bulk work that is chained leaves room for this much more. None once closed.
    pub(crate) async fn room_for_bulk(&self, bytes: usize) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.bulk_room).acquire_many_owned(bytes.min(BULK_BYTES) as u32).await.ok()
    }

    /// `links` end with entry `last`. Their room is given back once that is committed.
    pub(crate) fn push(&self, last: Seq, links: Vec<Link>, bulk_room: Vec<OwnedSemaphorePermit>) {
        let group = Chained { last, links, _bulk_room: bulk_room };
        self.groups.send_modify(|groups| groups.push_back(group));
    }

    pub(crate) fn release_through(&self, seq: Seq) {
        self.groups.send_if_modified(|groups| {
            while groups.pop_front_if(|group| group.last <= seq).is_some() {}
            // Nobody waits for a group to leave.
            false
        });
    }

    pub(crate) fn close(&self) {
        self.bulk_room.close();
    }

    pub(crate) async fn wait_for(&self, seq: Seq) {
        let has_it = |groups: &VecDeque<Chained>| groups.back().is_some_and(|it| it.last >= seq);
        let _ = self.groups.subscribe().wait_for(has_it).await;
    }

    /// Whole batches from entry `from` on, up to the one that passes `bytes`.
    pub(crate) fn batches(&self, from: Seq, bytes: usize) -> Vec<Link> {
        let groups = self.groups.borrow();
        let mut groups = groups.iter().skip_while(|group| group.last < from).peekable();
        let wanted = |group: &&Chained| (group.last.0 - from.0) as usize + 1;
        let Some(skipped) = groups.peek().and_then(|it| it.links.len().checked_sub(wanted(it)))
        else {
            return Vec::new();
        };
        let mut taken = Vec::new();
        let mut size = 0;
        for link in groups.flat_map(|group| &group.links).skip(skipped) {
            size += link.size_bytes();
            taken.push(link.clone());
            if link.ends_batch && size >= bytes {
                break;
            }
        }
        taken
    }
}

pub(crate) fn is_bulk(events: &[NewEvent], bytes: usize) -> bool {
    let is_of_call = events.len() <= MAX_EVENTS_OF_A_CALL
        && events.iter().all(|event| call::id_of(&event.stream).is_some());
    bytes > SMALL_BYTES && !is_of_call
}
