//! What agents did, one row a call. The [view] finds the rows, and the ledger supplies their texts.

mod changes;
mod export;
mod import;
mod message;
mod open_calls;
mod queries;
mod scope;
mod subject;
pub mod view;

use std::sync::Arc;

use deedlog_command::SharedLedger;
use deedlog_engine::Projection;

pub use open_calls::{Attachment, OpenCalls};
pub use queries::page_limit;

pub struct Activity {
    ledger: SharedLedger,
    view: Projection,
}

impl Activity {
    /// `view` is that of [`view::FOLD`].
    pub fn new(ledger: SharedLedger, view: Projection) -> Arc<Self> {
        Arc::new(Self { ledger, view })
    }

    /// For other subjects, which check their callers themselves.
    pub fn view(&self) -> &Projection {
        &self.view
    }
}
