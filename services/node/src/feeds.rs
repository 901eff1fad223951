//! What the node takes from, and gives to, NATS.
