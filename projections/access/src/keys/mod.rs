//! Keys: making, revoking and recognising them. Only their hashes are kept.

mod commands;
mod keyring;
pub mod messages;
mod recognising;
mod relayed;
mod sign_ins;
pub mod view;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use deedlog_command::SharedLedger;
use deedlog_engine::Projection;
use tokio::sync::Mutex;

pub use self::keyring::{Credential, Keyring, Lapse};

pub struct Keys {
    ledger: SharedLedger,
    view: Projection,
    ring: Keyring,
    /// Held while the ring is filled, so that older keys never replace newer ones.
    filling: Mutex<()>,
    filled_as_leader: AtomicBool,
}

impl Keys {
    /// `view` is that of [`view::FOLD`].
    pub fn new(ledger: SharedLedger, view: Projection) -> Arc<Self> {
        Arc::new(Self {
            ledger,
            view,
            ring: Keyring::default(),
            filling: Mutex::default(),
            filled_as_leader: AtomicBool::new(false),
        })
    }
}
