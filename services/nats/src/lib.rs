//! NATS. JetStream holds a copy of the ledger, which can be lost and is then refilled.

pub mod broker;
pub mod events;
mod feeds;
mod relay;
pub mod subjects;

pub use broker::Broker;
pub use feeds::Feeds;
pub use relay::{Progress, Relay};
