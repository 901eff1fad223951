//! Erasure: content goes, and facts stay. Holds stop it, and retention does it by age.
//!
//! An erasure is appended and signed first. The removal follows, and is taken up again after a
//! failure or a crash.

mod certifying;
mod copies;
mod erase;
mod facts;
mod files;
mod holds;
pub mod lookup;
mod matching;
mod plan;
mod progress;
mod request;
mod retention;
mod selection;
mod set_aside;
mod stored_results;

use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use deedlog_activity::Activity;
use deedlog_command::SharedLedger;
use deedlog_memory::Memory;
use deedlog_undo::Runs;
use tokio::sync::{Mutex, MutexGuard, watch};

use crate::Proofs;
use crate::orders::OrderCopies;

pub use self::copies::Holder;

pub struct Erasure {
    ledger: SharedLedger,
    activity: Arc<Activity>,
    memory: Arc<Memory>,
    runs: Arc<Runs>,
    orders: Arc<OrderCopies>,
    proofs: Arc<Proofs>,
    deciding: Mutex<()>,
    holders: watch::Sender<Vec<Holder>>,
    /// The seq from which the next search for the last erasure begins.
    last_erasure: AtomicU64,
}

impl Erasure {
    pub fn new(
        ledger: SharedLedger,
        activity: Arc<Activity>,
        memory: Arc<Memory>,
        runs: Arc<Runs>,
        orders: Arc<OrderCopies>,
        proofs: Arc<Proofs>,
    ) -> Arc<Self> {
        Arc::new(Self {
            ledger,
            activity,
            memory,
            runs,
            orders,
            proofs,
            deciding: Mutex::default(),
            holders: watch::Sender::default(),
            last_erasure: AtomicU64::default(),
        })
    }

    /// While it is held, no erasure or hold is decided or carried out.
    pub async fn lock(&self) -> MutexGuard<'_, ()> {
        self.deciding.lock().await
    }

    /// How many erasures may still have content on this node's disk.
    fn owed(&self) -> usize {
        self.ledger.owed_erasures().map_or(0, |owed| owed.len())
    }
}
