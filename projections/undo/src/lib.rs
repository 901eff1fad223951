//! Runs: what each did, how it is taken back, and what followed a memory.
//!
//! This crate plans an undo from the record, and reverts memory. A gateway makes the compensating calls,
//! and the store on an agent's machine restores its files.

mod counts;
pub mod files;
mod finding;
mod inverse;
mod memory_steps;
mod plan;
mod queries;
mod rows;
mod run_change;
mod scope;
mod step;
mod trace;
mod turns;
mod undoing;
pub mod view;
mod visibility;

use std::collections::HashSet;
use std::sync::Arc;

use deedlog_activity::Activity;
use deedlog_command::SharedLedger;
use deedlog_engine::Projection;
use deedlog_events::run::RunKey;
use deedlog_memory::Memory;
use parking_lot::Mutex;

pub use counts::RunCounter;
pub use rows::compensations;
pub use undoing::require_undoer;

pub struct Runs {
    ledger: SharedLedger,
    view: Projection,
    activity: Arc<Activity>,
    memory: Arc<Memory>,
    being_undone: Mutex<HashSet<RunKey>>,
}

impl Runs {
    /// `view` is that of [`view::FOLD`].
    pub fn new(
        ledger: SharedLedger,
        view: Projection,
        activity: Arc<Activity>,
        memory: Arc<Memory>,
    ) -> Arc<Self> {
        Arc::new(Self { ledger, view, activity, memory, being_undone: Mutex::default() })
    }
}
