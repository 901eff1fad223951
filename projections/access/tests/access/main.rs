//! The rules of keys, approvals and pins, over a real ledger.
#![cfg(test)]

mod approvals;
mod keys;
mod pins;
