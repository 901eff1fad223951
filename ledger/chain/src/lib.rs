//! Format 1 of the deedlog ledger, and everything needed to check it: records, the hash chain,
//! the RFC 6962 tree, signed checkpoints, bundles and receipts. `docs/format.md` specifies it.
#![warn(missing_docs)]

pub mod bundle;
mod checkpoint;
mod entry;
pub mod facts;
mod hash;
mod key;
pub mod kinds;
mod name;
mod receipt;
mod record;
mod seq;
mod slice;
mod span;
pub mod tree;
mod verify;
mod witness;

pub use checkpoint::{Checkpoint, NoteError};
pub use entry::{Content, Entry, EntryError, MAX_CONTENT_BYTES};
pub use hash::{Hash, Salt};
pub use key::{KeyError, SigningKey, VerifierKey};
pub use name::{MAX_ID_BYTES, is_name};
pub use receipt::{Receipt, ReceiptError};
pub use record::{Body, Fields, Record, RecordError};
pub use seq::{Seq, SeqSet};
pub use slice::{Gap, Part, Slice};
pub use span::{ContentRef, Passed, Span};
pub use verify::{Claim, Failure, Resumed, Trust, Verified, Verifier};
pub use witness::WitnessKey;

/// The format version that this crate writes and reads.
pub const FORMAT_VERSION: u64 = 1;
