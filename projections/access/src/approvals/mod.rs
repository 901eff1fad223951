//! Calls that are held until a person approves them.

mod commands;
mod expiry;
mod held_calls;
mod matching;
pub mod view;

use std::sync::Arc;

use deedlog_command::SharedLedger;
use deedlog_engine::Projection;

pub struct Approvals {
    ledger: SharedLedger,
    view: Projection,
    held_calls: held_calls::HeldCalls,
}

impl Approvals {
    /// `view` is that of [`oversight::FOLD`](crate::oversight::FOLD).
    pub fn new(ledger: SharedLedger, view: Projection) -> Arc<Self> {
        Arc::new(Self { ledger, view, held_calls: held_calls::HeldCalls::default() })
    }
}
