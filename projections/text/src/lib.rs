//! Finds a text in the content of a ledger's entries: in any case or Unicode form, and however it is escaped.
//!
//! The [`TextIndex`] names the entries that may have a text, and a [`Query`] then reads them.

mod escapes;
mod filter;
mod folding;
mod index;
mod places;
mod query;
mod reading;

pub use index::TextIndex;
pub use query::{Hit, Matching, Query, QueryError};
pub use reading::{Batch, read_newest_first};
