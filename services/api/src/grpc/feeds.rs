//! The feeds on NATS show rows as these services do.

use std::sync::Arc;

use deedlog_bus::{Broker, Feeds, Shapes};

use super::{activity, memory_messages};
use crate::Api;

impl Api {
    /// Publishes live views and checkpoints, and takes other gateways' events, whenever the node
    /// leads and until it is dropped.
    pub fn feeds(&self, broker: Broker) -> impl Future<Output = ()> + Send + use<> {
        let shapes = Shapes {
            activity: activity::row,
            memory: memory_messages::item,
            revision: memory_messages::revision,
        };
        Feeds::new(broker, Arc::clone(&self.shared.node), shapes).run()
    }
}
