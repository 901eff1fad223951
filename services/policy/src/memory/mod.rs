//! Who may see a memory, and what becomes of one that is offered.

mod commit;
mod contradiction;
mod dates;
mod lexicon;
mod sentence;
mod visibility;
mod wording;

pub use commit::{decide, is_explicit};
pub use contradiction::{Statements, contradicts};
pub use visibility::Viewer;
pub use wording::plain;
