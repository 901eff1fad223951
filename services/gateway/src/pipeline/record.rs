//! Appends a call's events.

use std::time::Instant;

use deedlog_client::Error;
use deedlog_client::proto::{NewEvent, Position};

use super::metrics;
use crate::Caller;

/// Returns once the events are synced, with the position of the first.
pub(super) async fn record(caller: &Caller, events: Vec<NewEvent>) -> Result<Position, Error> {
    let began = Instant::now();
    let positions = caller.node.append(events).await?;
    metrics::recorded(began.elapsed());
    Ok(positions.into_iter().next().unwrap_or_default())
}
