//! Decisions about tool calls.

mod checks;
mod class;
mod grants;
