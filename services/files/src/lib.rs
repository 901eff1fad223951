//! The files that agents change: snapshots around their calls, diffs, and restoring.
//!
//! All of it runs on the agent's machine, in a hook, a gateway or a command. A store there keeps the
//! files, and the ledger keeps each call's list of changes.

mod change;
pub mod diff;
mod error;
mod history;
mod machine;
mod merge;
mod rewind;
mod room;
mod snapshot;
mod state;
mod store;
pub mod undo;

pub use change::shown;
pub use error::Error;
pub use machine::Machine;
pub use room::Usage;
pub use snapshot::{Ending, Watched, real_path};
pub use store::{FOLDER, Found, Store, back_up_stores, restore_stores, store_id};
