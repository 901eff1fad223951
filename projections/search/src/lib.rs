//! Ranking by words, with BM25.

mod analyzer;
mod texts;
mod tools;

pub use tantivy::TantivyError as SearchError;
pub use texts::{Hit, Text, TextIndex};
pub use tools::{ToolIndex, ToolText};
