//! The alarms that no entry tells of, since the ledger takes no more: a failed write, and a fork.

use std::sync::Arc;
use std::time::Duration;

use deedlog_events::time;

use crate::alert::Alert;
use crate::delivery::Delivery;

const LOOK_EVERY: Duration = Duration::from_millis(200);

pub(crate) type ForkAlarm = Arc<dyn Fn() -> Option<String> + Send + Sync>;

impl Delivery {
    /// On every member. Either alarm lasts until a restart, and so is posted once.
    pub(crate) async fn raise_alarms(&self, fork: ForkAlarm) {
        let (code, cause) = loop {
            let failure = self.node.ledger.marks().failure.map(|cause| ("write_failed", cause));
            match failure.or_else(|| Some(("fork", fork()?))) {
                Some(alarm) => break alarm,
                None => tokio::time::sleep(LOOK_EVERY).await,
            }
        };
        let alarm = Alert::alarm(ulid::Ulid::generate().to_string(), code, cause, time::now_us());
        if self.wants(&alarm) {
            self.post(&[alarm]).await;
        }
    }
}
