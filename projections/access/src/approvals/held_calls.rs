//! An index of held calls by their keyed fingerprints.
//!
//! A fingerprint is content, so that an erasure takes it, and no view may hold it. This index is
//! therefore kept in memory.

use std::collections::{HashMap, HashSet};

use deedlog_chain::Seq;
use deedlog_engine::{Rows, ViewError};
use deedlog_events::call::DecisionContent;
use deedlog_events::content_of;
use deedlog_store::{Detail, ReadError, Reader};
use parking_lot::Mutex;

use super::view::{self, Approval};

/// By actor.
#[derive(Default)]
pub(super) struct HeldCalls(Mutex<HashMap<String, Index>>);

#[derive(Default)]
struct Index {
    /// The last held decision that is indexed.
    through: Seq,
    /// The seq and the id of each. Those that recorded no fingerprint stand under None.
    by_fingerprint: HashMap<Option<String>, Vec<(Seq, String)>>,
}

impl HeldCalls {
    /// Forgets the calls up to entry `seq` that are not among `open`.
    pub(super) fn keep_only(&self, open: &[Approval], seq: Seq) {
        let open: HashSet<Seq> = open.iter().map(|approval| approval.seq).collect();
        self.0.lock().retain(|_, index| {
            index.by_fingerprint.retain(|_, calls| {
                calls.retain(|(held_at, _)| *held_at > seq || open.contains(held_at));
                !calls.is_empty()
            });
            !index.by_fingerprint.is_empty()
        });
    }

    /// The ids of the actor's held calls that may have this fingerprint.
    pub(super) fn candidates(
        &self,
        rows: &Rows<'_>,
        ledger: &Reader,
        actor: &str,
        keyed_fingerprint: &str,
    ) -> Result<Vec<String>, ViewError> {
        let mut indexes = self.0.lock();
        let index = indexes.entry(actor.to_owned()).or_default();
        for held in view::held_after(rows, actor, index.through)? {
            let fingerprint = content(ledger, &held)?.fingerprint;
            index.by_fingerprint.entry(fingerprint).or_default().push((held.seq, held.id));
            index.through = held.seq;
        }
        let keys = [Some(keyed_fingerprint.to_owned()), None];
        let calls = keys.iter().filter_map(|key| index.by_fingerprint.get(key)).flatten();
        Ok(calls.map(|(_, id)| id.clone()).collect())
    }
}

/// Empty once it is erased.
pub(super) fn content(ledger: &Reader, held: &Approval) -> Result<DecisionContent, ReadError> {
    Ok(content_of(&ledger.get(held.seq, Detail::Content)?).unwrap_or_default())
}
