//! What a query matches, and the index over a real ledger.
#![cfg(test)]

mod index;
mod matching;
