//! NATS. JetStream holds a copy of the ledger's facts, which can be lost and is then refilled.

mod relay;
mod subjects;

pub use relay::{Progress, Relay};
