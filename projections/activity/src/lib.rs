//! What agents did, one row a call. The [view] finds the rows, and the ledger supplies their texts.

mod changes;
mod export;
mod grep;
mod import;
mod message;
mod open_calls;
mod queries;
mod scope;
mod search;
mod subject;
pub mod view;
mod wanted;

use std::sync::Arc;

use deedlog_command::SharedLedger;
use deedlog_engine::Projection;
use deedlog_text::TextIndex;

pub use message::facts_only;
pub use open_calls::{Attachment, OpenCalls};
pub use queries::page_limit;
pub use search::search_hit;

pub struct Activity {
    ledger: SharedLedger,
    view: Projection,
    text: Arc<TextIndex>,
}

impl Activity {
    /// `view` is that of [`view::FOLD`].
    pub fn new(ledger: SharedLedger, view: Projection) -> Arc<Self> {
        Arc::new(Self { text: TextIndex::new(ledger.clone()), ledger, view })
    }

    /// The index by which it finds texts.
    pub fn text(&self) -> &Arc<TextIndex> {
        &self.text
    }

    /// For other subjects, which check their callers themselves.
    pub fn view(&self) -> &Projection {
        &self.view
    }
}
