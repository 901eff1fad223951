//! Decisions as pure functions of facts and rules: no clock and no I/O, so a replay can make them again.

pub mod access;
pub mod approval;
pub mod class;
pub mod client_tools;
pub mod conditions;
pub mod cut;
pub mod grants;
pub mod intent;
pub mod memory;
pub mod places;
pub mod rules;
pub mod secrets;
pub mod shell;
mod version;

pub use version::Version;
