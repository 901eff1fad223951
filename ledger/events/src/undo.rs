//! The `undo.*` kinds.
