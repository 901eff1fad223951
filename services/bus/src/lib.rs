//! NATS. JetStream holds a copy of the ledger's facts, which can be lost and is then refilled.

mod broker;
mod feeds;
mod relay;
mod subjects;

pub use broker::Broker;
pub use feeds::{Feeds, Shapes};
pub use relay::{Progress, Relay};
