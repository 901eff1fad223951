//! A coding agent's side of deedlog: its hooks and its transcripts, each turned into one neutral form.
//!
//! A hook runs twice for every call, so this crate needs neither RocksDB nor the gateway.

mod answer;
mod call;
mod clients;
mod event;
mod json;
mod machine;
mod node;
pub mod notes;
mod places;
mod report;
mod run;
mod snapshots;
pub mod transcripts;
pub mod workspace;

pub use machine::machine;
pub use node::local_agent;
pub use places::{Places, default_config_path, default_data_path};
pub use run::{Args, run};
