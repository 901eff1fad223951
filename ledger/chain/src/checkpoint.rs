//! A C2SP tlog-checkpoint in a signed note: a signed claim of the ledger's size and root.

use std::fmt;
use std::str::FromStr;

use signed_note::Note;
use tlog_tiles::tlog;

use crate::{Hash, Seq, SigningKey, VerifierKey};

/// Why a signed note was not accepted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum NoteError {
    #[error("it is not a signed note")]
    Malformed,
    #[error("its text is not a checkpoint: an origin, a size and a root, a line each")]
    NotACheckpoint,
    #[error("it is not signed by {0}")]
    NotSignedBy(String),
}

/// A parsed checkpoint. Parsing checks no signature: [`Checkpoint::check`] does.
#[derive(Debug, Clone, PartialEq)]
pub struct Checkpoint {
    /// The name of the key that signs it.
    pub origin: String,
    /// The last entry that it covers.
    pub size: Seq,
    /// The root of the tree of that size.
    pub root: Hash,
    note: String,
}

impl Checkpoint {
    /// Signs a size and a root.
    pub fn sign(key: &SigningKey, size: Seq, root: Hash) -> Self {
        let origin = key.verifier_key().origin().to_owned();
        let note = key.sign(&format!("{origin}\n{size}\n{}\n", tlog::Hash(root.0)));
        Self { origin, size, root, note }
    }

    /// Checks that `key` signed this, for its own origin.
    pub fn check(&self, key: &VerifierKey) -> Result<(), NoteError> {
        key.open(&self.note)?;
        if self.origin == key.origin() {
            Ok(())
        } else {
            Err(NoteError::NotSignedBy(key.to_string()))
        }
    }
}

impl FromStr for Checkpoint {
    type Err = NoteError;

    /// Reads a note, also as an editor or a shell leaves it: with CRLF, or without its last newline.
    fn from_str(text: &str) -> Result<Self, NoteError> {
        let note: String = text.trim().lines().flat_map(|line| [line, "\n"]).collect();
        let parsed = Note::from_bytes(note.as_bytes()).map_err(|_| NoteError::Malformed)?;
        let body = tlog_tiles::Checkpoint::from_bytes(parsed.text());
        let body = body.map_err(|_| NoteError::NotACheckpoint)?;
        Ok(Self {
            origin: body.origin().to_owned(),
            size: Seq(body.size()),
            root: Hash(body.hash().0),
            note,
        })
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.note)
    }
}
