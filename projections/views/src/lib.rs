//! Views of the ledger. Each is a fold over facts alone, so it holds no text that could need
//! erasing, and comes back the same when its folder is deleted.

pub mod activity;
pub mod keys;
pub mod memory;
pub mod oversight;
pub mod refold;
mod runner;
pub mod runs;
mod table;
mod view;

pub use runner::Views;
pub use table::Rows;
pub use view::{View, ViewError};
