//! Orders that must outlast a restore: erasures, holds, their releases, revocations of keys,
//! and rotations of the signing key.
//!
//! A backup lacks those given after it. So a node copies each to the recovery directory, outside
//! the data directory, and a restore repeats them. A copy holds facts alone, and never a reason.

mod controls;
mod copies;
mod folder;
mod order;
mod repeat;

pub use self::copies::OrderCopies;
pub use self::repeat::{Repeated, repeat};
