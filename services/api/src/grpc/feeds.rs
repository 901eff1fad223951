//! The feeds on NATS show rows as these services do.

use std::sync::Arc;

use deedlog_bus::{Broker, Feeds, Shapes};

use super::{activity, memory_messages};
use crate::Api;

impl Api {
    /// The node's live views, checkpoints and ingest, ready to be run.
    pub fn feeds(&self, broker: Broker) -> Feeds {
        let shapes = Shapes {
            activity: activity::row,
            memory: memory_messages::item,
            revision: memory_messages::revision,
        };
        Feeds::new(broker, Arc::clone(&self.shared.node), shapes)
    }
}
