//! What an auditor and a privacy officer need of a ledger: proofs, checks of the whole history,
//! erasure and holds, and activity in other programs' formats.

pub mod doubts;
pub mod erasure;
mod erasure_events;
mod evidence;
pub mod exchange;
pub mod history;
pub mod orders;
mod past_call;
mod proofs;
mod recorded_doubts;
pub mod replay;
pub mod report;
mod timestamps;
pub mod trial;
mod witnesses;

pub use evidence::Evidence;
pub use proofs::Proofs;
pub use timestamps::Timestamps;
pub use witnesses::Witnesses;
