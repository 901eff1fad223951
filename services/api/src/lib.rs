//! gRPC, REST and `/mcp`, on a port and on the Unix socket. This crate authenticates each request,
//! bounds what it may cost, and hands its message to a command. The command decides what is allowed.

mod admission;
mod auth;
mod authenticated;
mod backend;
mod call_size;
mod calls;
mod connections;
mod dashboard;
mod gateway_node;
mod grpc;
mod ledger_link;
mod mcp;
mod mcp_messages;
mod monitoring;
mod otlp;
mod paths;
mod poll;
mod quota;
mod refusal;
mod rest;
mod routers;
mod usage;

pub use self::backend::Process;
pub use self::connections::{raise_file_limit, serve_port, serve_socket};
pub use self::gateway_node::GatewayNode;
pub use self::monitoring::gather_metrics;
pub use self::rest::{DecodedEntry, openapi};
pub use self::routers::Api;
