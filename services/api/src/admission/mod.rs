//! Turns a request away when those under way already fill the memory set aside for them.

mod appends;
mod arrival;
mod bodies;
mod cost;

pub(crate) use self::appends::{Admission, admit};
pub(crate) use self::arrival::time_body;
pub(crate) use self::bodies::{Bodies, MemoryCharge, admit_body};
