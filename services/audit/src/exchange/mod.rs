//! Activity in other programs' formats: rows written out, and MCPProxy's exports read in.

mod cell;
mod export;
mod import;

pub use export::Format;
pub use import::{Activity, BadLine, MAX_ROW_BYTES, import_batches, read_export};
