//! A receipt: a C2SP tlog-proof that one record is in the ledger, which is checked alone, offline.

use std::fmt;
use std::str::FromStr;

use base64::prelude::*;
use bytes::Bytes;

use crate::{Checkpoint, Hash, NoteError, Record, RecordError, Seq, VerifierKey, tree};

const FIRST_LINE: &str = "c2sp.org/tlog-proof@v1";
/// A tree of 2^64 leaves is this deep.
const MAX_PROOF_HASHES: usize = 64;

/// Why a receipt was not accepted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the variants")]
pub enum ReceiptError {
    #[error("it is not a receipt: {0}")]
    Malformed(&'static str),
    #[error(transparent)]
    Record(#[from] RecordError),
    #[error("its checkpoint: {0}")]
    Checkpoint(#[from] NoteError),
    #[error("its proof does not lead from entry {0} to the checkpoint's root")]
    NotIncluded(Seq),
}

/// A parsed receipt. Parsing proves nothing: [`Receipt::check`] does.
#[derive(Debug, Clone, PartialEq)]
pub struct Receipt {
    previous: Hash,
    record: Record,
    proof: Vec<Hash>,
    checkpoint: Checkpoint,
}

impl Receipt {
    /// From the hash of the entry before, the stored record, and its inclusion proof in the tree
    /// that `checkpoint` signs.
    pub fn new(
        previous: Hash,
        record: Bytes,
        proof: Vec<Hash>,
        checkpoint: Checkpoint,
    ) -> Result<Self, ReceiptError> {
        let record = Record::decode(record)?;
        if record.seq == Seq(0) {
            return Err(RecordError::Field("seq").into());
        }
        Ok(Self { previous, record, proof, checkpoint })
    }

    /// The record, if it is in a tree that `key` signed.
    pub fn check(&self, key: &VerifierKey) -> Result<&Record, ReceiptError> {
        self.checkpoint.check(key)?;
        let Checkpoint { size, root, .. } = self.checkpoint;
        if tree::check_inclusion(&self.proof, self.index(), tree::leaf(&self.hash()), size.0, root)
        {
            Ok(&self.record)
        } else {
            Err(ReceiptError::NotIncluded(self.record.seq))
        }
    }

    /// The record, of which nothing is proven yet.
    pub fn unchecked_record(&self) -> &Record {
        &self.record
    }

    /// The entry's hash.
    pub fn hash(&self) -> Hash {
        self.previous.link(&self.record.bytes)
    }

    /// The checkpoint that the proof leads to, with any cosignatures.
    pub fn checkpoint(&self) -> &Checkpoint {
        &self.checkpoint
    }

    fn index(&self) -> u64 {
        self.record.seq.previous().0
    }
}

impl FromStr for Receipt {
    type Err = ReceiptError;

    /// Reads a receipt, with the same leniency as a [`Checkpoint`].
    fn from_str(text: &str) -> Result<Self, ReceiptError> {
        use ReceiptError::Malformed;
        let mut lines = text.trim_start().lines().map(str::trim_end);
        if lines.next() != Some(FIRST_LINE) {
            return Err(Malformed("its first line is not c2sp.org/tlog-proof@v1"));
        }
        let mut field = |name| lines.next().and_then(|line| line.strip_prefix(name));
        let extra = field("extra ").and_then(|extra| BASE64_STANDARD.decode(extra).ok());
        let (previous, record) = extra
            .as_deref()
            .and_then(<[u8]>::split_first_chunk)
            .ok_or(Malformed("its second line is not extra, with a hash and a record in base64"))?;
        let index = field("index ").ok_or(Malformed("its third line is not its index"))?;
        let proof = lines.by_ref().take_while(|line| !line.is_empty()).take(MAX_PROOF_HASHES + 1);
        let proof = proof
            .map(|line| BASE64_STANDARD.decode(line).ok()?.try_into().ok().map(Hash))
            .collect::<Option<Vec<_>>>()
            .filter(|proof| proof.len() <= MAX_PROOF_HASHES)
            .ok_or(Malformed("its proof is not at most 64 hashes in base64"))?;
        let checkpoint = lines.collect::<Vec<_>>().join("\n").parse()?;
        let receipt = Self::new(Hash(*previous), record.to_vec().into(), proof, checkpoint)?;
        if index != receipt.index().to_string() {
            return Err(Malformed("its index is not one below its record's seq"));
        }
        Ok(receipt)
    }
}

impl fmt::Display for Receipt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extra = BASE64_STANDARD.encode([&self.previous.0[..], &self.record.bytes].concat());
        writeln!(f, "{FIRST_LINE}\nextra {extra}\nindex {}", self.index())?;
        self.proof.iter().try_for_each(|hash| writeln!(f, "{}", hash.to_base64()))?;
        write!(f, "\n{}", self.checkpoint)
    }
}
