//! Decisions about tool calls.

mod checks;
mod class;
mod client_tools;
mod grants;
mod shell;
