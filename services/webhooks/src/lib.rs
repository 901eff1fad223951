//! Webhooks: a node posts what it records to receivers outside. Each reads the ledger at its own
//! pace, so none delays a call, and keeps its place there, so that the next leader goes on from it.

mod alarm;
mod alert;
mod delivery;
mod receiver;
mod slack;

use std::sync::Arc;
use std::time::Duration;

use deedlog_config::Webhook;
use deedlog_node::Node;
use deedlog_proto::WebhookStatus;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout_at};
use tokio_util::task::AbortOnDropHandle;

use self::alarm::ForkAlarm;
use self::delivery::Delivery;

/// How long a shutdown lets the receivers take what is left, and then waits to note their places.
const LAST_POSTS: Duration = Duration::from_secs(1);
const LAST_NOTES: Duration = Duration::from_secs(1);

pub struct Webhooks {
    node: Arc<Node>,
    port_url: Option<String>,
    fork: ForkAlarm,
    running: Mutex<Vec<(Arc<Delivery>, AbortOnDropHandle<()>)>>,
}

/// Says what is wrong with the first secret that cannot be used.
pub fn check_secrets(webhooks: &[Webhook]) -> Result<(), String> {
    let mut files = webhooks.iter().filter_map(|webhook| webhook.secret_file.as_deref());
    files.try_for_each(|file| receiver::read_secret(file).map(drop))
}

impl Webhooks {
    /// `fork` gives a cluster member's alarm.
    pub fn new(
        node: Arc<Node>,
        port_url: Option<String>,
        fork: impl Fn() -> Option<String> + Send + Sync + 'static,
    ) -> Arc<Self> {
        Arc::new(Self { node, port_url, fork: Arc::new(fork), running: Mutex::default() })
    }

    /// Starts those that are new or have changed, and stops the rest. A changed one keeps its place.
    pub fn configure(&self, webhooks: &[Webhook]) {
        let mut running = self.running.lock();
        let mut before = std::mem::take(&mut *running);
        for webhook in webhooks {
            let namesake = before.iter().position(|(it, _)| it.name == webhook.name());
            running.push(match namesake.map(|at| before.remove(at)) {
                Some(same) if same.0.webhook == *webhook => same,
                changed => self.start(webhook, changed.map(|(delivery, _)| delivery)),
            });
        }
    }

    pub fn status(&self) -> Vec<WebhookStatus> {
        self.running.lock().iter().map(|(delivery, _)| delivery.status()).collect()
    }

    /// What is not posted now is posted after the next start.
    pub async fn finish(&self) {
        let head = self.node.ledger.reader().head().0;
        let deadline = Instant::now() + LAST_POSTS;
        let is_posting = |it: &WebhookStatus| it.seq < head && it.problem.is_none();
        while self.node.ledger.leads()
            && self.status().iter().any(is_posting)
            && Instant::now() < deadline
        {
            sleep(Duration::from_millis(10)).await;
        }
        let running = std::mem::take(&mut *self.running.lock());
        let deadline = Instant::now() + LAST_NOTES;
        for (delivery, task) in running {
            drop(task);
            let _ = timeout_at(deadline, delivery.note_place()).await;
        }
    }

    fn start(
        &self,
        webhook: &Webhook,
        before: Option<Arc<Delivery>>,
    ) -> (Arc<Delivery>, AbortOnDropHandle<()>) {
        let dashboard =
            webhook.dashboard_url.as_ref().map(ToString::to_string).or(self.port_url.clone());
        let delivery =
            Arc::new(Delivery::new(Arc::clone(&self.node), webhook, dashboard, before.as_deref()));
        let fork = Arc::clone(&self.fork);
        let posting = Arc::clone(&delivery);
        let task = tokio::spawn(async move {
            tokio::join!(
                posting.node.ledger.while_leading(|| posting.follow_ledger()),
                posting.raise_alarms(fork)
            );
        });
        (delivery, AbortOnDropHandle::new(task))
    }
}
