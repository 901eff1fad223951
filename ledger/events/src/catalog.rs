//! The `catalog.*` kinds.
