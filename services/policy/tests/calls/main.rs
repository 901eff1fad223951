//! Decisions about tool calls.

mod checks;
mod class;
mod client_tools;
mod conditions;
mod grants;
mod guards;
mod rules;
mod shell;
