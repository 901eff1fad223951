//! The BLAKE3 hashes of the chain.

use std::fmt;
use std::str::FromStr;

use base64::prelude::*;

/// Random bytes hashed in front of content, so that a guess cannot be confirmed after erasure.
pub type Salt = [u8; 16];

/// A 32-byte hash: of an entry, of salted content, or of a node of the tree. Shown as hex.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct Hash(pub [u8; 32]);

impl Hash {
    /// hash(0), which ties a chain to its first origin.
    pub fn genesis(first_origin: &str) -> Self {
        Self::of(b"deedlog/v1\n", first_origin.as_bytes())
    }

    /// The hash of the entry that follows this one and holds `record`.
    pub fn link(&self, record: &[u8]) -> Self {
        Self::of(&self.0, record)
    }

    /// What a record holds in place of its content.
    pub fn commitment(salt: &Salt, content: &[u8]) -> Self {
        Self::of(salt, content)
    }

    /// The form that checkpoints and proofs use.
    pub fn to_base64(self) -> String {
        BASE64_STANDARD.encode(self.0)
    }

    fn of(first: &[u8], second: &[u8]) -> Self {
        Self(blake3::Hasher::new().update(first).update(second).finalize().into())
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Hash {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        hex::FromHex::from_hex(text).map(Self)
    }
}
