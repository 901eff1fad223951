//! Decisions as pure functions of facts and rules: no clock and no I/O, so a replay can make them again.

pub mod access;
pub mod approval;
pub mod class;
pub mod grants;
pub mod intent;
pub mod memory;
pub mod secrets;

/// Recorded with the rules. It rises whenever the same facts and rules would be decided otherwise.
pub const VERSION: u32 = 1;
