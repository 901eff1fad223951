//! Ranking by words, with BM25.

mod analyzer;
mod tools;

pub use tantivy::TantivyError as SearchError;
pub use tools::{ToolIndex, ToolText};
