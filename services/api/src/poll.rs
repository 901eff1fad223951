//! Keeps a copy of something that another server holds: it asks now and then, and sooner on request.

use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{Instant, sleep, timeout};

/// No round takes longer.
const ROUND_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Poll {
    /// As in "cannot reach …".
    what: &'static str,
    every: Duration,
    /// The least time between rounds, however many callers want one.
    gap: Duration,
    wanted: Notify,
    /// When the last round began, and how it went.
    last: watch::Sender<Option<(Instant, Result<(), String>)>>,
}

impl Poll {
    pub(crate) fn new(what: &'static str, every: Duration, gap: Duration) -> Self {
        Self { what, every, gap, wanted: Notify::new(), last: watch::Sender::new(None) }
    }

    pub(crate) async fn run<F: Future<Output = Result<(), String>>>(&self, ask: impl Fn() -> F) {
        loop {
            let began = Instant::now();
            let outcome =
                timeout(ROUND_TIMEOUT, ask()).await.unwrap_or_else(|_| Err("no answer".into()));
            let outcome = outcome.map_err(|why| format!("{} is not in reach: {why}", self.what));
            let before = self.last.send_replace(Some((began, outcome.clone())));
            match (before.is_some_and(|(_, before)| before.is_err()), outcome) {
                (false, Err(problem)) => tracing::warn!("{problem}"),
                (true, Ok(())) => tracing::info!("{} is in reach", self.what),
                _ => {}
            }
            sleep(self.gap).await;
            let _ = timeout(self.every.saturating_sub(self.gap), self.wanted.notified()).await;
        }
    }

    /// How a round went that began after this call. Callers that wait together share one.
    pub(crate) async fn afresh(&self) -> Result<(), String> {
        let asked = Instant::now();
        self.wanted.notify_one();
        let mut last = self.last.subscribe();
        let _ = last.wait_for(|last| last.as_ref().is_some_and(|(began, _)| *began >= asked)).await;
        self.standing()
    }

    /// How the last round went.
    pub(crate) fn standing(&self) -> Result<(), String> {
        let last = self.last.borrow();
        last.as_ref().map_or_else(
            || Err(format!("{} has not answered yet", self.what)),
            |(_, last)| last.clone(),
        )
    }
}
