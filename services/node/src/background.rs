//! The work that a node does unasked, from its start to its close.

use std::sync::Arc;
use std::time::Duration;

use deedlog_access::approvals::Approvals;
use deedlog_activity::OpenCalls;
use deedlog_command::{Blocking, Error, SharedLedger};
use tokio::time::{sleep, timeout};

use crate::{Node, Options};

const SWEEP_EVERY: Duration = Duration::from_secs(1);
/// How long the start waits to mark the calls that the last run left open.
const FIRST_SWEEP_WAIT: Duration = Duration::from_secs(2);
/// Where the activity view lacks more entries, it is being rebuilt, and the start does not wait for it.
const FIRST_SWEEP_BEHIND: u64 = 10_000;
/// How long a new leader gives the gateways to find it, before it takes their open calls for lost.
const REATTACH_WAIT: Duration = Duration::from_secs(10);
const LAST_SAVE_WAIT: Duration = Duration::from_secs(5);

impl Node {
    pub(crate) async fn start_background_work(&self, options: Options) {
        self.doubts.settle_time().await;
        // A failure shows in the status, and is tried again.
        let _ = self.orders.update().await;

        let mut tasks = self.tasks.lock().await;
        tasks.spawn(self.doubts.clone().keep_noting_time());
        tasks.spawn(self.orders.clone().keep_updating());
        tasks.spawn(self.runner.clone().run());

        let is_alone = self.ledger.leads();
        let behind =
            self.ledger.reader().head().0.saturating_sub(self.activity.view().view().seq().0);
        if is_alone && behind <= FIRST_SWEEP_BEHIND {
            let _ = timeout(FIRST_SWEEP_WAIT, self.open_calls.abandon_lost()).await;
        }
        let sweeper = Sweeper {
            ledger: self.ledger.clone(),
            open_calls: self.open_calls.clone(),
            approvals: self.approvals.clone(),
            first_wait: if is_alone { Duration::ZERO } else { REATTACH_WAIT },
        };
        tasks.spawn(async move { sweeper.ledger.while_leading(|| sweeper.run()).await });

        tasks.spawn(self.memory.clone().keep_index());
        tasks.spawn(self.activity.text().clone().keep_current());
        tasks.spawn(self.erasure.clone().keep_erasing(options.retention, self.doubts.clone()));
        tasks.spawn(self.keys.clone().keep_keyring());
        tasks.spawn(self.proofs.clone().keep_cosigning());
        tasks.spawn(self.proofs.clone().keep_stamping());
        if let Some(model) = options.search_model {
            tasks.spawn(self.memory.search_by_meaning(&model));
        }
    }

    /// Writes what is queued, signs it, and ends the node's own work.
    pub async fn close(self: &Arc<Self>) -> Result<(), Error> {
        self.ledger.stopping().cancel();
        // It is derived, so what is not saved in time is only indexed again.
        let _ = timeout(LAST_SAVE_WAIT, self.memory.save_index()).await;
        self.tasks.lock().await.shutdown().await;
        self.proofs.vouch_for_last_entries().await;
        self.blocking(|node| {
            node.runner.views().for_each(|view| drop(view.flush()));
            Ok(node.ledger.close()?)
        })
        .await
    }
}

/// Records the end of what has run out of time: open calls, and approvals.
struct Sweeper {
    ledger: SharedLedger,
    open_calls: Arc<OpenCalls>,
    approvals: Arc<Approvals>,
    first_wait: Duration,
}

impl Sweeper {
    async fn run(&self) {
        sleep(self.first_wait).await;
        loop {
            let _ = timeout(SWEEP_EVERY, self.open_calls.gateway_detached()).await;
            // At shutdown every gateway is detached, though none was lost.
            if self.ledger.stopping().is_cancelled() {
                return;
            }
            if let Err(error) = self.open_calls.abandon_lost().await {
                tracing::debug!(%error, "cannot mark abandoned calls");
            }
            if let Err(error) = self.approvals.expire().await {
                tracing::debug!(%error, "cannot mark expired approvals");
            }
        }
    }
}
