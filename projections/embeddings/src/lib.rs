//! Turns texts into vectors, on the CPU, with a model that is fetched when it is first wanted.

mod encoder;
mod error;
mod files;
mod hub;
mod model;
mod workers;

pub use encoder::{Embedded, Encoder, Probe};
pub use error::ModelError;
pub use model::Model;
