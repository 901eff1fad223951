//! NATS. JetStream holds a copy of the ledger, which can be lost and is then refilled.

pub mod broker;
mod durability;
pub mod events;
mod feeds;
mod gaps;
mod links;
mod relay;
pub mod subjects;

pub use broker::Broker;
pub use feeds::{Feeds, flush_ingest};
pub use links::Links;
pub use relay::{Progress, Relay};
