//! The views' promises, over a real ledger.
#![allow(clippy::unwrap_used)]

mod activity_model;
mod call_status;
mod rebuilding;
mod support;
