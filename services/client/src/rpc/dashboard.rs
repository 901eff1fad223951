//! What the dashboard needs of a node.
