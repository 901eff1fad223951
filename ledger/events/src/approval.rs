//! The `approval.*` kinds.
