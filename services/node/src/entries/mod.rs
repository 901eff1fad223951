//! Appending and reading entries, for callers outside the node.

mod append;
mod ingest;
mod json;
mod read;

use std::sync::Arc;

use deedlog_access::approvals::Approvals;
use deedlog_access::controls::Controls;
use deedlog_access::keys::Keys;
use deedlog_audit::erasure::Erasure;
use deedlog_command::SharedLedger;

pub use self::ingest::{Publisher, Verdict};
pub use self::json::event_from_json;

pub struct Entries {
    ledger: SharedLedger,
    keys: Arc<Keys>,
    approvals: Arc<Approvals>,
    controls: Arc<Controls>,
    erasure: Arc<Erasure>,
}

impl Entries {
    pub fn new(
        ledger: SharedLedger,
        keys: Arc<Keys>,
        approvals: Arc<Approvals>,
        controls: Arc<Controls>,
        erasure: Arc<Erasure>,
    ) -> Arc<Self> {
        Arc::new(Self { ledger, keys, approvals, controls, erasure })
    }
}
