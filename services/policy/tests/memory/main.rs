#![allow(clippy::unwrap_used)]

mod commit_table;
mod detection;
mod visibility;
