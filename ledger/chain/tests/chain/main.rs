//! The format's promises, on histories made in memory.
#![cfg(test)]

mod cosignatures;
mod erasure;
mod facts;
mod fuzz;
mod history;
mod receipts;
mod rfc6962;
mod saved_checkpoint;
mod signers;
mod spans;
mod tampering;
mod vectors;
