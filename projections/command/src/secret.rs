//! What is derived from the ledger's secret, which itself never leaves the node.

use deedlog_seal::Key;

use crate::{Error, SharedLedger};

impl SharedLedger {
    /// The key that wraps the keys of one call.
    pub fn wrapping_key(&self, call_id: &str) -> Result<Key, Error> {
        Ok(self.usable_secret()?.derive(["call", call_id]))
    }

    /// The ledger's part of the key of each store of files.
    pub fn files_key(&self) -> Result<Key, Error> {
        Ok(self.usable_secret()?.derive(["files"]))
    }

    /// A digest, in hex, that nobody without the secret can compare with a guess.
    pub fn keyed_digest<'a>(
        &self,
        parts: impl IntoIterator<Item = &'a str>,
    ) -> Result<String, Error> {
        Ok(self.usable_secret()?.digest(parts).to_hex().to_string())
    }

    /// As [`Self::keyed_digest`], in the form of an id.
    pub fn keyed_id<'a>(&self, parts: impl IntoIterator<Item = &'a str>) -> Result<String, Error> {
        Ok(as_id(self.usable_secret()?.digest(parts)))
    }

    /// A follower need not have the signing key, from which the secret comes.
    fn usable_secret(&self) -> Result<&Key, Error> {
        self.secret().map_err(|error| match self.leads() {
            true => Error::Failed(error.to_string()),
            false => self.marks().refusal().into(),
        })
    }
}

/// The first half of a hash, as a ULID.
pub fn as_id(hash: blake3::Hash) -> String {
    let bytes = hash.as_bytes().first_chunk().expect("a hash has 32 bytes");
    ulid::Ulid::from_bytes(*bytes).to_string()
}
