//! The `erase` command, and the removal of what it names from every place.

use std::collections::BTreeSet;
use std::sync::Arc;

use deedlog_chain::kinds::is_erasable;
use deedlog_chain::{Seq, SeqSet};
use deedlog_command::{Blocking, Caller, Error, require};
use deedlog_events::memory::source_id;
use deedlog_policy::access::Action;
use deedlog_proto::{EraseRequest, EraseResponse};
use deedlog_store::Detail;

use super::request::{parse_target, validate_reason};
use super::{Erasure, lookup};
use crate::erasure_events::erasure_events;

const MAX_LISTED: usize = 1000;

impl Erasure {
    /// With `dry_run` it only says what would go.
    pub async fn erase(
        self: &Arc<Self>,
        caller: &Caller,
        request: EraseRequest,
    ) -> Result<EraseResponse, Error> {
        let EraseRequest { target, reason, dry_run } = request;
        let target = parse_target(target)?;
        require(caller, Action::Administer)?;
        if !dry_run {
            self.ledger.require_leader()?;
        }
        let reason = validate_reason(&reason)?;
        let erasure_guard = self.lock().await;
        let selection = self.select(&self.one_run_of(target.clone()).await?).await?;
        if selection.seqs.is_empty() {
            return Err(Error::NotFound(format!("there is no {target}")));
        } else if let Some(id) = &selection.running {
            return Err(Error::Stale(format!(
                "the call {id} is still running; erase it once it has ended"
            )));
        }
        let seqs = self.blocking(move |this| this.with_content(selection.seqs)).await?;
        if let Some((hold, _)) =
            self.held().await?.iter().find(|(_, held)| seqs.iter().any(|seq| held.contains(seq)))
        {
            return Err(Error::Stale(format!(
                "hold {} on {} stops this; nothing was erased",
                hold.id, hold.target
            )));
        }
        let mut response = EraseResponse {
            erased: seqs.iter().count() as u64,
            seqs: seqs.iter().take(MAX_LISTED).map(|seq| seq.0).collect(),
            ..EraseResponse::default()
        };
        for (id, seq) in selection.sources {
            let has_text =
                self.ledger.reader().get(seq, Detail::Content)?.content.bytes().is_some();
            response.sources.extend(has_text.then(|| source_id(&id)));
        }
        if !dry_run {
            let named: BTreeSet<Seq> = seqs.iter().chain(selection.awaiting_outcome).collect();
            let events = erasure_events(&named.into_iter().collect(), Some(&reason));
            let recorded = self.ledger.append(&caller.name, events).await?;
            response.recorded = recorded.iter().map(|position| position.seq.0).collect();
            response.owed = self.finish_erasures().await;
            let last = lookup::last_erasure(self.ledger.reader(), Seq(0))?;
            drop(erasure_guard);
            response.owed.extend(self.await_holders(last).await);
            response.later = self.stores_owing().await?;
        }
        Ok(response)
    }

    fn with_content(&self, seqs: impl IntoIterator<Item = Seq>) -> Result<SeqSet, Error> {
        let mut holding = Vec::new();
        for seq in seqs {
            let entry = self.ledger.reader().get(seq, Detail::Content)?;
            if !is_erasable(&entry.record.kind) {
                return Err(Error::Stale(format!(
                    "entry {seq} is {}, whose content a replay needs, so it is never erased",
                    entry.record.kind
                )));
            }
            holding.extend(entry.content.bytes().map(|_| seq));
        }
        Ok(holding.into_iter().collect())
    }

    /// Removes what the recorded erasures name from every place in the node, and gives those where that failed.
    pub(super) async fn finish_erasures(self: &Arc<Self>) -> Vec<String> {
        // A follower may copy another erasure meanwhile.
        let head = self.ledger.reader().head();
        let copied = self.orders.update().await;
        let results = self.blocking(|this| this.remove_stored_results()).await;
        let files = self.erase_own_files().await;
        let index = self.memory.save_index().await;
        let set_aside = self.blocking(|this| this.erase_set_aside()).await;
        let places = [
            ("the stored results", results),
            ("the store of files", files),
            ("the search index", index),
            ("the entries set aside", set_aside),
        ];
        let mut owed: Vec<String> = places
            .into_iter()
            .filter_map(|(place, cleared)| Some(format!("{place}: {}", cleared.err()?)))
            .collect();
        // The ledger goes last: it notes an erasure as done, and the others have no note of their own.
        if !owed.is_empty() {
            owed.push("the ledger's files, which are cleared last".into());
        } else if let Err(error) =
            self.blocking(move |this| Ok(this.ledger.carry_out_erasures_through(head)?)).await
        {
            owed.push(format!("the ledger's files: {error}"));
        }
        owed.extend(copied.err().map(|error| format!("the order's copy: {error}")));
        owed
    }
}
