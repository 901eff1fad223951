//! Who may see a memory, and what becomes of one that is offered.

mod commit;
mod contradiction;
mod lexicon;
mod sentence;
mod visibility;

pub use commit::{decide, is_explicit};
pub use contradiction::{Statements, contradicts};
pub use visibility::Viewer;
