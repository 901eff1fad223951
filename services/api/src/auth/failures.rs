//! Failed sign-ins are counted, and the counts recorded at a bounded rate: a flood cannot fill the
//! disk, nor hide the use of a revoked key.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use deedlog_client::Client;
use deedlog_events::identity::Refusal;
use deedlog_proto::RecordFailedSignInsRequest;
use parking_lot::Mutex;
use tokio::sync::Notify;

/// The first failure of a kind is recorded at once. The pause before the next entry then doubles.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// After so long with no failure of a kind, it starts afresh.
const QUIET: Duration = Duration::from_secs(10 * 60);

/// The reason, and the name of a key that is on record. So a stranger cannot make up new kinds.
type Kind = (Refusal, Option<String>);

struct Tally {
    /// Those that are not yet recorded.
    count: u64,
    from: Option<IpAddr>,
    due: Instant,
    pause: Duration,
}

#[derive(Default)]
pub(super) struct Failures {
    tallies: Mutex<HashMap<Kind, Tally>>,
    new_kind: Notify,
}

impl Failures {
    pub(super) fn start(recorder: Client) -> Arc<Self> {
        let failures = Arc::new(Self::default());
        tokio::spawn(Arc::clone(&failures).record(recorder));
        failures
    }

    pub(super) fn note(&self, reason: Refusal, name: Option<&str>, from: Option<IpAddr>) {
        let mut tallies = self.tallies.lock();
        let tally = tallies.entry((reason, name.map(str::to_owned))).or_insert_with(|| {
            self.new_kind.notify_one();
            Tally { count: 0, from, due: Instant::now(), pause: FIRST_PAUSE }
        });
        tally.count += 1;
        tally.from = from;
    }

    async fn record(self: Arc<Self>, recorder: Client) {
        loop {
            let _ = tokio::time::timeout(FIRST_PAUSE, self.new_kind.notified()).await;
            for (kind, count, from) in self.due() {
                let reason = kind.0.to_string();
                let name = kind.1.clone();
                let from = from.map(|address| address.to_string());
                tracing::warn!(reason, name, from, count, "sign-ins failed");
                let request = RecordFailedSignInsRequest { reason, name, count, from };
                // A count that cannot be recorded now is kept for the next turn.
                if recorder.record_failed_sign_ins(request).await.is_ok() {
                    self.tallies.lock().entry(kind).and_modify(|tally| tally.count -= count);
                }
            }
        }
    }

    fn due(&self) -> Vec<(Kind, u64, Option<IpAddr>)> {
        let mut tallies = self.tallies.lock();
        let now = Instant::now();
        tallies.retain(|_, tally| tally.count > 0 || now < tally.due + QUIET);
        let due = tallies.iter_mut().filter(|(_, tally)| tally.count > 0 && tally.due <= now);
        due.map(|(kind, tally)| {
            tally.due = now + tally.pause;
            tally.pause = LONGEST_PAUSE.min(tally.pause * 2);
            (kind.clone(), tally.count, tally.from)
        })
        .collect()
    }
}
