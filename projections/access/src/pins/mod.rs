//! Upstream tools as they were first seen or last approved, and their changes since.

mod commands;
mod observing;
pub mod view;

use std::sync::Arc;

use deedlog_command::SharedLedger;
use deedlog_engine::Projection;
use tokio::sync::Mutex;

pub struct Pins {
    ledger: SharedLedger,
    view: Projection,
    /// Held while pins are compared and changed.
    pinning: Mutex<()>,
}

impl Pins {
    /// `view` is that of [`oversight::FOLD`](crate::oversight::FOLD).
    pub fn new(ledger: SharedLedger, view: Projection) -> Arc<Self> {
        Arc::new(Self { ledger, view, pinning: Mutex::default() })
    }
}
