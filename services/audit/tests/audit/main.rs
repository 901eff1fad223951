//! Rows written out, and exports read in.
#![cfg(test)]

mod export;
mod import;
mod real_export;
