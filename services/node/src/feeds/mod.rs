//! What the node takes from other people's gateways, and gives to dashboards, whatever carries it.

mod changes;
mod ingest;
mod json;

pub use self::changes::{Change, Changes};
pub use self::ingest::{Publisher, Verdict};
pub use self::json::event_from_json;
