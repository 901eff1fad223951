//! What agents remember. Agents never write state: policy decides, the decision is an event, and
//! the [view] follows.

mod caller;
mod change;
mod choices;
mod command;
mod commit;
mod confirm;
mod conflict;
mod index;
mod ingest;
mod input;
mod list;
mod meaning;
mod messages;
mod pack;
mod reader;
mod revert;
mod states;
mod undo;
mod upkeep;
pub mod view;
mod watch;

use std::path::Path;
use std::sync::Arc;

use deedlog_access::controls::Controls;
use deedlog_chain::Seq;
use deedlog_command::{Error, SharedLedger};
use deedlog_engine::Projection;
use tokio::sync::{Mutex, OnceCell, RwLock};

pub use self::meaning::Embedding;
pub use self::revert::{Change, Reversal};

/// Commands that add a memory wait for each other only where their texts could be related.
const STRIPES: u64 = 1024;

pub struct Memory {
    ledger: SharedLedger,
    view: Projection,
    index: index::Index,
    controls: Arc<Controls>,
    /// Whether only a person may confirm a memory.
    confirm_by_person: bool,
    /// The seq of the `rules.declared` that its decisions cite.
    rules: OnceCell<Seq>,
    /// Shared by commands that add a memory, and held alone by those that change one.
    command_lock: RwLock<()>,
    stripes: Vec<Mutex<()>>,
}

impl Memory {
    /// `view` is that of [`view::FOLD`]. The search index is kept in `index_dir`.
    pub fn open(
        ledger: SharedLedger,
        view: Projection,
        index_dir: &Path,
        confirm_by_person: bool,
    ) -> Result<Arc<Self>, Error> {
        Ok(Arc::new(Self {
            index: index::Index::open(index_dir, &ledger)?,
            controls: Controls::new(ledger.clone()),
            ledger,
            view,
            confirm_by_person,
            rules: OnceCell::new(),
            command_lock: RwLock::new(()),
            stripes: (0..STRIPES).map(|_| Mutex::new(())).collect(),
        }))
    }

    /// For other subjects, which check their callers themselves.
    pub fn view(&self) -> &Projection {
        &self.view
    }
}
