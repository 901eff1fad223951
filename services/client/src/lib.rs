//! The one way to reach a ledger node: in process, over its Unix socket, or over TCP.
//!
//! ```no_run
//! # async fn example() -> Result<(), deedlog_client::Error> {
//! use deedlog_client::{Client, proto::NewEvent};
//!
//! let client = Client::tcp("http://127.0.0.1:8080", Some("dl_…"))?;
//! let positions = client.append(vec![NewEvent { kind: "custom.note".into(), ..Default::default() }]).await?;
//! # Ok(()) }
//! ```
#![warn(missing_docs)]

mod append_streams;
mod client;
mod error;
mod leader;
mod node_build;
mod own_node;
mod rpc;
mod socket;
mod transport;

pub use client::{Client, Launcher};
pub use deedlog_proto as proto;
pub use error::Error;
pub use node_build::NodeBuild;
pub use own_node::Appender;
pub use rpc::Stream;
pub use socket::{ShortPath, Socket};
pub use tonic::Code;
