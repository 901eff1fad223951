//! Ranks tools, memories and docs: by words with BM25, and by meaning where there is a model.

mod analyzer;
mod collection;
mod docs;
mod ranking;
mod splitting;
mod texts;
mod tools;
mod vectors;
mod words;

pub use collection::{Collection, Entry, Ranked, Ranker};
pub use docs::{Docs, Found, Section};
pub use ranking::Hit;
pub use tantivy::TantivyError as SearchError;
pub use texts::{Text, TextIndex};
pub use tools::{ToolIndex, ToolText};
