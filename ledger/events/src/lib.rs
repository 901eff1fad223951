//! What events mean: each built-in kind's facts and content, as types. `docs/format.md` lists them.
//!
//! Facts hold ids, known names, enums and numbers. Whatever a person or a model wrote is content.

#[macro_use]
mod word;

pub mod approval;
pub mod call;
pub mod catalog;
mod check;
pub mod clock;
pub mod controls;
mod event;
pub mod evidence;
mod facts;
pub mod files;
mod hidden;
pub mod hold;
mod id;
pub mod identity;
pub mod import;
pub mod leader;
pub mod memory;
pub mod origin;
pub mod recovery;
pub mod rules;
pub mod ruling;
pub mod run;
pub mod schema;
pub mod session;
mod text;
pub mod time;
pub mod trace;
pub mod undo;
pub mod zone;

pub use check::{Author, MAX_NAME_BYTES, check};
pub use event::{
    CallEvent, CatalogEvent, ControlEvent, Decoded, Event, FilesEvent, KeyEvent, LedgerEvent,
    RunEvent, UndoEvent,
};
pub use facts::{Facts, content_of, encode_content};
pub use hidden::spell_out;
pub use id::{Id, InvalidId};
pub use text::{open_text, read_bytes, read_text, without_half_characters, without_middle};
pub use word::UnknownWord;
