//! What the subjects of a node have in common.
//!
//! A command is a method `async fn(&Subject, &Caller, Request) -> Result<Response, Error>` on proto
//! messages. It checks the caller's rights and the request's limits itself, so gRPC, REST and the
//! MCP tools only carry messages to it.

mod blocking;
mod caller;
mod changes;
mod error;
mod events;
mod ledger;
mod secret;
pub mod wire;

pub use blocking::Blocking;
pub use caller::{Caller, Route, require, require_gateway, require_role};
pub use changes::{Change, Changes, Pages};
pub use error::{Error, given};
pub use events::{new_event, unless_overtaken};
pub use ledger::SharedLedger;
pub use secret::as_id;
