//! The store's promises, on real files.
#![allow(clippy::unwrap_used)]

mod appending;
mod compression;
mod damage;
mod erasure;
mod following;
mod group_commit;
mod ids;
mod lone_caller;
mod marks;
mod proofs;
mod signing;
mod snapshot;
mod support;
