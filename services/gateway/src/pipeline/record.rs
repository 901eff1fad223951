//! Appends a call's events.

use std::time::{Duration, Instant};

use deedlog_client::proto::{NewEvent, Position};
use deedlog_client::{Code, Error};
use tokio::time::timeout_at;

use super::metrics;
use crate::Caller;

/// How long a call waits for the ledger before it is refused: longer than a failover takes.
const LEDGER_WAIT: Duration = Duration::from_secs(12);

/// Returns once the events are synced, with the position of the first.
pub(super) async fn record(caller: &Caller, events: Vec<NewEvent>) -> Result<Position, Error> {
    let began = Instant::now();
    let positions = caller.node.append(events).await?;
    metrics::recorded(began.elapsed());
    Ok(positions.into_iter().next().unwrap_or_default())
}

/// What is left of the time that one call may spend waiting for the ledger.
pub(super) struct Patience(Duration);

impl Patience {
    pub(super) fn new() -> Self {
        Self(LEDGER_WAIT)
    }

    /// The outer error says that the time is up.
    pub(super) async fn wait<T>(&mut self, request: impl Future<Output = T>) -> Result<T, Error> {
        let deadline = tokio::time::Instant::now() + self.0;
        let answer = timeout_at(deadline, request).await;
        self.0 = deadline.saturating_duration_since(tokio::time::Instant::now());
        answer.map_err(|_| {
            let seconds = LEDGER_WAIT.as_secs();
            Error::new(Code::Unavailable, format!("no leader has answered for {seconds} seconds"))
        })
    }
}
