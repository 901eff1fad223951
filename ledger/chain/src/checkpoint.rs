//! A C2SP tlog-checkpoint in a signed note: a signed claim of the ledger's size and root.

use std::fmt;
use std::str::FromStr;

use signed_note::{Note, Signature};

use crate::{Hash, Seq, SigningKey, VerifierKey, WitnessKey};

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
    #[error("it is not cosigned by {0}")]
    NotCosignedBy(String),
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
        let note = key.sign(&format!("{origin}\n{size}\n{}\n", root.to_base64()));
        Self { origin, size, root, note }
    }

    /// What a copy of a ledger has before it is given a checkpoint: no entry, and no signature.
    pub fn unsigned(origin: &str) -> Self {
        let origin = origin.to_owned();
        let root = crate::tree::Frontier::default().root();
        Self { note: format!("{origin}\n0\n{}\n\n", root.to_base64()), origin, size: Seq(0), root }
    }

    /// Whether it bears any signature, good or bad.
    pub fn is_signed(&self) -> bool {
        !self.parts().1.is_empty()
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

    /// Checks that `witness` cosigned this, and says when, in seconds since 1970 UTC.
    pub fn check_cosigned(&self, witness: &WitnessKey) -> Result<u64, NoteError> {
        self.cosignature(witness, self.parts().1).map(|(_, time)| time)
    }

    /// Takes the cosignature of `witness` from among signature `lines`, in place of any that this
    /// had from it. Nothing is added unless it verifies.
    pub fn add_cosignature(&mut self, witness: &WitnessKey, lines: &str) -> Result<(), NoteError> {
        let (cosignature, _) = self.cosignature(witness, lines)?;
        let (text, old) = self.parts();
        let mut kept: Vec<_> = signatures(old).filter(|old| !witness.is_named_in(old)).collect();
        kept.push(cosignature);
        let note = Note::new(text.as_bytes(), &kept).map_err(|_| NoteError::Malformed)?;
        // Parsing again holds the note to its limits.
        *self = String::from_utf8_lossy(&note.to_bytes()).parse()?;
        Ok(())
    }

    fn cosignature(
        &self,
        witness: &WitnessKey,
        lines: &str,
    ) -> Result<(Signature, u64), NoteError> {
        let text = self.parts().0;
        signatures(lines)
            .find_map(|line| witness.time_of(&line, text).map(|time| (line, time)))
            .ok_or_else(|| NoteError::NotCosignedBy(witness.to_string()))
    }

    /// The signed text, and the signature lines.
    fn parts(&self) -> (&str, &str) {
        let blank = self.note.rfind("\n\n").expect("a note has a blank line");
        (&self.note[..=blank], &self.note[blank + 2..])
    }
}

fn signatures(lines: &str) -> impl Iterator<Item = Signature> {
    lines.lines().filter_map(|line| Signature::from_bytes(line.as_bytes()).ok())
}

impl FromStr for Checkpoint {
    type Err = NoteError;

    /// Reads a note, also as an editor or a terminal leaves it: with CRLF, with spaces at the ends
    /// of its lines, or without its last newline.
    fn from_str(text: &str) -> Result<Self, NoteError> {
        let note: String = text.trim().lines().flat_map(|line| [line.trim_end(), "\n"]).collect();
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
