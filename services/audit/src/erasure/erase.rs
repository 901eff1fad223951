//! The `erase` command, and the removal of what it names from every place.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use deedlog_chain::{Seq, SeqSet};
use deedlog_command::{Blocking, Caller, Error, Pages};
use deedlog_proto::{EraseProgress, EraseRequest, EraseResponse};
use tokio::time::timeout;

use super::files::failed;
use super::plan::Plan;
use super::progress::Progress;
use super::request::{Order, Subject};
use super::{Erasure, lookup};
use crate::erasure_events::{erasure_events, erasure_of_no_entry};

const PROGRESS_EVERY: Duration = Duration::from_millis(200);

impl Erasure {
    /// With `dry_run` it only says what would go.
    pub async fn erase(
        self: &Arc<Self>,
        caller: &Caller,
        request: EraseRequest,
    ) -> Result<EraseResponse, Error> {
        let progress = Progress::default();
        let _watching = progress.watch();
        self.carry_out(caller, Order::parse(caller, request)?, &progress).await
    }

    pub async fn erase_with_progress(
        self: &Arc<Self>,
        caller: &Caller,
        request: EraseRequest,
    ) -> Result<Pages<EraseProgress>, Error> {
        let order = Order::parse(caller, request)?;
        if !order.is_dry_run {
            self.ledger.require_leader()?;
        }
        let this = Arc::clone(self);
        let caller = caller.clone();
        Ok(Box::pin(async_stream::try_stream! {
            let progress = Progress::default();
            let watching = progress.watch();
            let mut erasing = pin!(this.carry_out(&caller, order, &progress));
            let result = loop {
                if let Ok(result) = timeout(PROGRESS_EVERY, &mut erasing).await {
                    break result?;
                }
                let step = watching.borrow().clone();
                yield vec![step];
            };
            yield vec![EraseProgress { stage: "done".into(), result: Some(result), ..EraseProgress::default() }];
        }))
    }

    async fn carry_out(
        self: &Arc<Self>,
        caller: &Caller,
        order: Order,
        progress: &Progress,
    ) -> Result<EraseResponse, Error> {
        if !order.is_dry_run {
            self.ledger.require_leader()?;
        }
        let searched_through = self.ledger.reader().head();
        let (erasure_guard, plan) = match &order.subject {
            Subject::Target(target) => (self.lock().await, self.plan_target(target).await?),
            // The search is long, so it comes before the lock.
            Subject::Texts(query) => {
                let query = Arc::clone(query);
                let progress = progress.clone();
                let matches =
                    self.blocking(move |this| this.find_matches(&query, &progress)).await?;
                (self.lock().await, self.plan_matches(matches).await?)
            }
        };
        let Plan { seqs, awaiting_outcome, files, mut response } = plan;
        if order.is_dry_run {
            return Ok(response);
        }
        response.examples.clear();

        let named: SeqSet = seqs.iter().copied().chain(awaiting_outcome).collect();
        let mut events = erasure_events(&named, order.reason.as_ref());
        if events.is_empty() && response.files > 0 {
            events.push(erasure_of_no_entry(order.reason.as_ref()));
        }
        let recorded = self.ledger.append(&caller.name, events).await?;
        response.recorded = recorded.iter().map(|position| position.seq.0).collect();
        let files = self.blocking(|_| {
            files.map_or(Ok(()), |(files, held)| {
                files.store.erase_found(files.found, &held).map_err(failed)
            })
        });
        let files = files.await;
        response.owed = self.finish_erasures(progress).await;
        response.owed.extend(
            files
                .err()
                .map(|error| format!("the store of files, until this is run again: {error}")),
        );
        let last = lookup::last_erasure(self.ledger.reader(), Seq(0))?;
        drop(erasure_guard);

        progress.tell("waiting for other members and brokers", 0, 0);
        response.owed.extend(self.await_holders(last).await);
        response.later = self.stores_owing().await?;
        if order.wants_certificate {
            response.certificate =
                Some(self.certify(caller, &order, searched_through, seqs, &response).await?);
        }
        Ok(response)
    }

    /// Removes what the recorded erasures name from every place in the node, and gives those where that failed.
    pub(super) async fn finish_erasures(self: &Arc<Self>, progress: &Progress) -> Vec<String> {
        // A follower may copy another erasure meanwhile.
        let head = self.ledger.reader().head();
        let copied = self.orders.update().await;
        let results = self.blocking(|this| this.remove_stored_results()).await;
        let files = self.erase_own_files().await;
        let index = self.memory.save_index().await;
        let stage = |name: &'static str| {
            let progress = progress.clone();
            move |done, total| progress.tell(name, done, total)
        };
        let in_index = stage("erasing in the text index");
        let text = self.blocking(move |this| this.activity.text().forget(&in_index)).await;
        let set_aside = self.blocking(|this| this.erase_set_aside()).await;
        let places = [
            ("the stored results", results),
            ("the store of files", files),
            ("the search index", index),
            ("the text index", text),
            ("the entries set aside", set_aside),
        ];
        let mut owed: Vec<String> = places
            .into_iter()
            .filter_map(|(place, cleared)| Some(format!("{place}: {}", cleared.err()?)))
            .collect();
        let in_ledger = stage("erasing in the ledger's files");
        // The ledger goes last: it notes an erasure as done, and the others have no note of their own.
        if !owed.is_empty() {
            owed.push("the ledger's files, which are cleared last".into());
        } else if let Err(error) = self
            .blocking(move |this| Ok(this.ledger.carry_out_erasures_through(head, &in_ledger)?))
            .await
        {
            owed.push(format!("the ledger's files: {error}"));
        }
        owed.extend(copied.err().map(|error| format!("the order's copy: {error}")));
        owed
    }
}
