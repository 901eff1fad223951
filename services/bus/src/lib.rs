//! NATS. JetStream holds a copy of the ledger, which can be lost and is then refilled.

mod broker;
mod cluster;
mod events;
mod feeds;
mod relay;
mod subjects;

pub use broker::Broker;
pub use cluster::{Connect, Joining, Member};
pub use feeds::{Feeds, Shapes};
pub use relay::{Progress, Relay};
