//! The gateway stands between MCP clients and their servers. It holds no truth: every surface and
//! the command line go through one pipeline, which records on a ledger node before it acts.

mod builtin;
mod caller;
mod catalog;
mod claiming;
mod controls;
mod credentials;
mod footprint;
mod gateway;
mod hooked;
mod http_client;
mod ids;
mod link;
mod live;
pub mod login;
mod lookup;
pub mod mcp;
mod message;
mod pipeline;
mod questions;
mod recorder;
mod reply;
mod request;
mod results;
mod sealing;
mod surface;
mod trace;
mod upstream;
mod wire;

pub use caller::{AskUser, Caller};
pub use catalog::approve_command;
pub use claiming::arguments_fingerprint;
pub use gateway::Gateway;
pub use hooked::{AgentTool, HookSide, HookVerdict, HookedCall, HookedOutcome, Standing};
pub use live::{LiveGateway, ServerChanges};
pub use message::MAX_MESSAGE_BYTES;
pub use pipeline::{check_plan, describe_metrics};
pub use surface::UNDECLARED_CALL;
pub use trace::Trace;
pub use upstream::Health;
