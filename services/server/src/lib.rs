//! The long-running processes: a node with its gateway, and a gateway alone. This crate starts
//! their parts in order, and stops them in order.

mod connector;
mod error;
mod gateway_node;
mod invocation;
mod local;
mod member;
mod port;
mod reload;
mod serve;
mod signals;

pub use connector::Connector;
pub use error::ServerError;
pub use gateway_node::serve_gateway;
pub use invocation::Invocation;
pub use local::{Local, is_within};
pub use member::{MemberOptions, check_brokers};
pub use port::PortOptions;
pub use reload::{Reloader, name_unusable};
pub use serve::Server;
pub use signals::interrupted;
