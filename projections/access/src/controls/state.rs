//! What the entries of the controls' stream add up to.

use std::sync::Arc;

use deedlog_chain::{Record, Seq};
use deedlog_events::controls::{self, Policy, PolicyPublished, Resumed, Suspended, Suspendee};
use deedlog_events::run::Team;
use deedlog_events::{Facts, Id, content_of};
use deedlog_store::{Detail, ReadError, Reader};

#[derive(Clone, Default)]
pub struct State {
    /// Of the last change.
    pub seq: Seq,
    pub published: Option<Arc<Published>>,
    pub suspensions: Vec<Suspension>,
}

pub struct Published {
    pub record: Record,
    pub version: u32,
    pub policy: Policy,
}

/// Its reason is not kept here, since that may be erased.
#[derive(Clone)]
pub struct Suspension {
    pub record: Record,
    pub target: Suspendee,
}

impl State {
    /// None where the ledger has no later change.
    pub fn later(&self, ledger: &Reader) -> Result<Option<Self>, ReadError> {
        let mut later: Option<Self> = None;
        for seq in ledger.stream(controls::STREAM, self.seq.next(), usize::MAX)? {
            let state = later.get_or_insert_with(|| self.clone());
            let entry = ledger.get(seq, Detail::Content)?;
            let record = entry.record.clone();
            state.seq = seq;
            if let Some((PolicyPublished { version }, policy)) =
                PolicyPublished::of(&record).zip(content_of(&entry))
            {
                state.published = Some(Arc::new(Published { record, version, policy }));
            } else if let Some(Suspended { target }) = Suspended::of(&record) {
                state.suspensions.push(Suspension { record, target });
            } else if let Some(Resumed { suspension }) = Resumed::of(&record) {
                state.suspensions.retain(|standing| standing.record.seq != suspension);
            }
        }
        Ok(later)
    }

    pub fn version(&self) -> Option<u32> {
        self.published.as_ref().map(|published| published.version)
    }

    pub fn suspends(&self, principal: &str, run: Option<(&Id, &Team)>) -> bool {
        self.suspensions.iter().any(|suspension| suspension.target.covers(principal, run))
    }
}
