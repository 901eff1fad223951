#![allow(clippy::unwrap_used)]

mod clock;
mod stored_facts;
mod texts;
