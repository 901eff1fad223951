//! The activity index: one row a call, in the order of arrival, numbered from 0.
//!
//! | key | value |
//! |---|---|
//! | `n` | how many rows there are |
//! | `r` number | the row |
//! | `i` id | its number |
//! | `b` number >> 16, field, value | a bitmap of the rows that have that value |
//! | `t` number >> 10 | when each of those rows occurred |
//! | `z` number >> 16 | the earliest and latest time under each of those `t` keys |
//! | `w` memory, `e` id | the last row that waits for that memory's answer, and the one before that row |
//! | `a` seq, 0, id | a row whose wait that entry ended |
//!
//! So a filter is an intersection of bitmaps, its total is their size, and a page reads the times
//! of only the few zones that can hold its rows.

mod filter;
mod fold;
mod layout;
mod query;
mod row;
mod waits;

pub use filter::{Field, Filter, Term};
pub use fold::FOLD;
pub(crate) use query::number_of;
pub use query::{Place, Selection, get};
pub use row::{Row, RowType, Status, row_at, row_of};
pub use waits::answered_by;
