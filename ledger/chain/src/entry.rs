//! An entry: a record, its hash, and content that can be erased.

use bytes::Bytes;

use crate::{Hash, Record, Salt, Seq};

/// The most bytes of content in one entry.
pub const MAX_CONTENT_BYTES: usize = 20 * 1024 * 1024;

/// One link of the chain.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    /// What never changes.
    pub record: Record,
    /// The hash of the entry before and this record.
    pub hash: Hash,
    /// What can be erased.
    pub content: Content,
}

/// What a person or a model wrote.
#[derive(Debug, Clone, PartialEq, Default)]
pub enum Content {
    /// The event has none, or it was not asked for.
    #[default]
    Absent,
    /// It is here.
    Present {
        /// Erased together with the bytes.
        salt: Salt,
        /// A JSON object, for the built-in kinds.
        bytes: Bytes,
    },
    /// It was removed.
    Erased {
        /// The `ledger.erased` entry that names it.
        by: Seq,
    },
}

impl Content {
    /// The bytes, where they are present.
    pub fn bytes(&self) -> Option<&Bytes> {
        match self {
            Self::Present { bytes, .. } => Some(bytes),
            _ => None,
        }
    }
}

/// How an entry disagrees with its place in the chain, or with itself.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum EntryError {
    #[error("it is missing: entry {0} stands in its place")]
    OutOfPlace(Seq),
    #[error("its hash does not follow from its record and the entry before")]
    BrokenLink,
    #[error("its content does not match the record's commitment")]
    AlteredContent,
    #[error("its content is missing, and no erasure accounts for that")]
    MissingContent,
    #[error("it carries content or an erasure mark, but its record commits to no content")]
    UnexpectedContent,
}

impl Entry {
    /// Checks that this is entry `seq`, and follows the entry whose hash is `previous`.
    pub fn check_link(&self, seq: Seq, previous: &Hash) -> Result<(), EntryError> {
        if self.record.seq != seq {
            Err(EntryError::OutOfPlace(self.record.seq))
        } else if previous.link(&self.record.bytes) != self.hash {
            Err(EntryError::BrokenLink)
        } else {
            Ok(())
        }
    }

    /// Checks the content against the record. An erasure mark passes here: only the
    /// [`Verifier`](crate::Verifier) sees whether a later entry accounts for it.
    pub fn check_content(&self) -> Result<(), EntryError> {
        match (&self.record.commitment, &self.content) {
            (None, Content::Absent) | (Some(_), Content::Erased { .. }) => Ok(()),
            (None, _) => Err(EntryError::UnexpectedContent),
            (Some(_), Content::Absent) => Err(EntryError::MissingContent),
            (Some(commitment), Content::Present { salt, bytes }) => {
                let intact = Hash::commitment(salt, bytes) == *commitment;
                if intact { Ok(()) } else { Err(EntryError::AlteredContent) }
            }
        }
    }
}
