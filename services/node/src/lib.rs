//! A ledger node: one data directory, with every subject that works on it.
//!
//! Each subject is a field of [`Node`], and its commands are its methods. This crate wires them
//! together, runs their background work, and holds the append path.

mod admin;
mod background;
mod disk;
pub mod entries;
mod orders;
mod sealing;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use deedlog_access::approvals::Approvals;
use deedlog_access::controls::Controls;
use deedlog_access::keys::Keys;
use deedlog_access::pins::Pins;
use deedlog_activity::{Activity, OpenCalls};
use deedlog_audit::doubts::Doubts;
use deedlog_audit::erasure::Erasure;
use deedlog_audit::orders::OrderCopies;
use deedlog_audit::{Evidence, Proofs, Timestamps, Witnesses};
use deedlog_chain::VerifierKey;
use deedlog_command::{Error, SharedLedger};
use deedlog_config::{TimestampAuthority, WitnessEntry};
use deedlog_engine::{Fold, Projection, Runner};
use deedlog_memory::Memory;
use deedlog_store::{DataDir, Ledger, OpenError};
use deedlog_undo::Runs;
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use self::entries::Entries;

pub use self::disk::disk_status;
pub use self::sealing::Sealing;

/// Every view. A node keeps these current, and a replay folds them afresh.
pub const FOLDS: &[&Fold] = &[
    &deedlog_access::keys::view::FOLD,
    &deedlog_access::oversight::FOLD,
    &deedlog_memory::view::FOLD,
    &deedlog_activity::view::FOLD,
    &deedlog_undo::view::FOLD,
];

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub store: deedlog_store::Options,
    /// Whether only a person may confirm a memory.
    pub confirm_by_person: bool,
    /// Content is erased once it is this old.
    pub retention: Option<Duration>,
    /// Where [orders](deedlog_audit::orders) are kept for a restore.
    pub recovery_dir: Option<PathBuf>,
    /// The model by which memories are also found by meaning.
    pub search_model: Option<String>,
    pub witnesses: Vec<WitnessEntry>,
    pub timestamp_authorities: Vec<TimestampAuthority>,
}

pub struct Node {
    pub ledger: SharedLedger,
    pub entries: Arc<Entries>,
    pub sealing: Arc<Sealing>,
    pub activity: Arc<Activity>,
    pub open_calls: Arc<OpenCalls>,
    pub memory: Arc<Memory>,
    pub runs: Arc<Runs>,
    pub keys: Arc<Keys>,
    pub approvals: Arc<Approvals>,
    pub pins: Arc<Pins>,
    pub controls: Arc<Controls>,
    pub erasure: Arc<Erasure>,
    pub doubts: Arc<Doubts>,
    pub proofs: Arc<Proofs>,
    pub evidence: Arc<Evidence>,
    orders: Arc<OrderCopies>,
    runner: Arc<Runner>,
    tasks: Mutex<JoinSet<()>>,
}

impl Node {
    /// Opens the directory and starts the node's own work. End it with [`Node::close`].
    pub async fn open(dir: &DataDir, options: Options) -> Result<Arc<Self>, OpenError> {
        Self::start(dir, Ledger::open(dir, options.store.clone())?, options).await
    }

    /// Like [`Node::open`], but as a follower. See [`Ledger::open_member`] for `first_key`.
    pub async fn open_member(
        dir: &DataDir,
        options: Options,
        first_key: Option<&VerifierKey>,
    ) -> Result<Arc<Self>, OpenError> {
        Self::start(dir, Ledger::open_member(dir, options.store.clone(), first_key)?, options).await
    }

    async fn start(
        dir: &DataDir,
        ledger: Ledger,
        options: Options,
    ) -> Result<Arc<Self>, OpenError> {
        let path = dir.path().join("projections");
        let node = Self::wire(SharedLedger::new(ledger, dir.clone()), &path, &options);
        let node =
            node.map_err(|error| OpenError::Io { path, source: std::io::Error::other(error) })?;
        node.start_background_work(options).await;
        Ok(Arc::new(node))
    }

    fn wire(ledger: SharedLedger, projections: &Path, options: &Options) -> Result<Self, Error> {
        let runner = Runner::open(projections, ledger.reader().clone(), FOLDS)?;
        let view = |fold| Projection::new(&runner, fold);

        let activity = Activity::new(ledger.clone(), view(&deedlog_activity::view::FOLD));
        let open_calls = OpenCalls::new(ledger.clone(), activity.view().clone());
        let memory = Memory::open(
            ledger.clone(),
            view(&deedlog_memory::view::FOLD),
            &projections.join("memory-search"),
            options.confirm_by_person,
        )?;
        let runs = Runs::new(
            ledger.clone(),
            view(&deedlog_undo::view::FOLD),
            activity.clone(),
            memory.clone(),
        );
        let keys = Keys::new(ledger.clone(), view(&deedlog_access::keys::view::FOLD));
        let approvals = Approvals::new(ledger.clone(), view(&deedlog_access::oversight::FOLD));
        let pins = Pins::new(ledger.clone(), view(&deedlog_access::oversight::FOLD));

        let orders = OrderCopies::new(ledger.clone(), options.recovery_dir.clone());
        let doubts =
            Doubts::new(ledger.clone(), keys.clone(), orders.clone(), options.retention.is_some());
        let witnesses = Witnesses::new(&options.witnesses, ledger.dir().witnessed());
        let timestamps = Timestamps::new(ledger.clone(), &options.timestamp_authorities);
        let proofs = Proofs::new(ledger.clone(), witnesses, timestamps, orders.clone());
        let erasure = Erasure::new(
            ledger.clone(),
            activity.clone(),
            memory.clone(),
            runs.clone(),
            orders.clone(),
            proofs.clone(),
        );
        let evidence = Evidence::new(ledger.clone(), proofs.clone(), activity.clone(), FOLDS);

        let controls = Controls::new(ledger.clone());
        let entries = Entries::new(
            ledger.clone(),
            keys.clone(),
            approvals.clone(),
            controls.clone(),
            erasure.clone(),
        );
        let sealing = Sealing::new(ledger.clone());
        Ok(Self {
            ledger,
            entries,
            sealing,
            activity,
            open_calls,
            memory,
            runs,
            keys,
            approvals,
            pins,
            controls,
            erasure,
            doubts,
            proofs,
            evidence,
            orders,
            runner,
            tasks: Mutex::default(),
        })
    }
}
