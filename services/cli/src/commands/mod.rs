//! One module a command.

pub(crate) mod activity;
pub(crate) mod append;
pub(crate) mod call;
pub(crate) mod dashboard;
pub(crate) mod doctor;
pub(crate) mod erase;
mod evidence;
pub(crate) mod export;
pub(crate) mod gateway;
pub(crate) mod import;
pub(crate) mod init;
pub(crate) mod keys;
pub(crate) mod log;
pub(crate) mod login;
pub(crate) mod mcp;
mod member;
pub(crate) mod memory;
mod memory_output;
pub(crate) mod oversight;
pub(crate) mod promote;
pub(crate) mod proofs;
pub(crate) mod replay;
mod replay_page;
pub(crate) mod serve;
pub(crate) mod status;
pub(crate) mod undo;
pub(crate) mod verify;
