//! The ledger on RocksDB. It knows how entries are chained and kept, and nothing of what they mean.
//!
//! [`Ledger`] is the one writer of a data directory. [`Snapshot`] reads one without changing it.

mod append;
mod backlog;
mod backup;
mod block;
mod compression;
mod db;
mod dir;
mod erase;
mod error;
mod ledger;
mod log_check;
mod member;
mod pages;
mod proofs;
mod purge;
mod reader;
mod secret;
mod shortage;
mod signer;
mod snapshot;
mod writer;

pub use append::{MAX_BATCH_BYTES, MAX_BATCH_EVENTS, NewEvent, Position};
pub use backup::{BackedUp, BackupError, Original, Restoring};
pub use block::{InPlace, Link};
pub use db::without_reserved_room;
pub use dir::{DataDir, write_atomically};
pub use error::{AppendError, CopyError, OpenError, ReadError, WriteError, disk_advice};
pub use ledger::{Ledger, Marks, Options, Pending};
pub use reader::{Detail, Reader, Stored};
pub use secret::SECRET_STREAM;
pub use shortage::{is_shortage, share_of_files};
pub use snapshot::Snapshot;
