//! Memory's rules, over a real ledger and a real search index.
#![cfg(test)]

mod agent;
mod choices;
mod commits;
mod contradictions;
mod model;
mod races;
mod visibility;
mod wording;
