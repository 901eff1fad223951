//! Roots and proofs, from stored subtrees and, below those, from entry hashes.

use deedlog_chain::tree::{self, Frontier, ProveError, Subtree};
use deedlog_chain::{Checkpoint, Hash, Receipt, Seq};

use crate::db::{Db, Family, LOWEST_STORED_LEVEL, tree_key};
use crate::{Detail, ReadError, Reader};

impl Reader {
    /// The root of the tree over the first `size` entries.
    pub fn root(&self, size: Seq) -> Result<Hash, ReadError> {
        self.check_size(size)?;
        Ok(self.db.frontier(size)?.root())
    }

    /// The hash of a complete subtree.
    pub fn subtree(&self, subtree: Subtree) -> Result<Hash, ReadError> {
        self.check_committed(Seq((subtree.index + 1) << subtree.level))?;
        self.db.subtree(subtree)
    }

    /// Proves that entry `seq` is among the first `size`.
    pub fn prove_inclusion(&self, seq: Seq, size: Seq) -> Result<Vec<Hash>, ReadError> {
        self.check_size(size)?;
        let index = seq.0.checked_sub(1).ok_or(ReadError::NotFound { seq, size })?;
        tree::prove_inclusion(index, size.0, |subtree| self.db.subtree(subtree))
            .map_err(|e| unproven(e, seq, size))
    }

    /// Entry `seq`'s record, with the proof that `checkpoint` covers it.
    pub fn receipt(&self, seq: Seq, checkpoint: Checkpoint) -> Result<Receipt, ReadError> {
        let record = self.get(seq, Detail::Facts)?.record;
        let proof = self.prove_inclusion(seq, checkpoint.size)?;
        Receipt::new(self.hash(seq.previous())?, record.bytes, proof, checkpoint)
            .map_err(|error| ReadError::damaged(seq, error))
    }

    /// Proves that the first `size` entries extend the first `old_size`.
    pub fn prove_consistency(&self, old_size: Seq, size: Seq) -> Result<Vec<Hash>, ReadError> {
        self.check_size(size)?;
        let proof = tree::prove_consistency(old_size.0, size.0, |subtree| self.db.subtree(subtree));
        proof.map_err(|error| unproven(error, old_size, size))
    }

    fn check_size(&self, size: Seq) -> Result<(), ReadError> {
        if size == Seq(0) { Ok(()) } else { self.check_committed(size) }
    }
}

fn unproven(error: ProveError<ReadError>, seq: Seq, size: Seq) -> ReadError {
    match error {
        ProveError::OutOfRange => ReadError::NotFound { seq, size },
        ProveError::Read(error) => error,
    }
}

impl Db {
    pub(crate) fn frontier(&self, size: Seq) -> Result<Frontier, ReadError> {
        Frontier::load(size.0, |subtree| self.subtree(subtree))
    }

    fn subtree(&self, subtree: Subtree) -> Result<Hash, ReadError> {
        let first = Seq((subtree.index << subtree.level) + 1);
        let last = Seq((subtree.index + 1) << subtree.level);
        if subtree.level >= LOWEST_STORED_LEVEL {
            let stored = self.rocks.get_pinned_cf(self.family(Family::Tree), tree_key(subtree))?;
            let hash = stored.and_then(|bytes| bytes[..].try_into().ok());
            return hash
                .map(Hash)
                .ok_or_else(|| ReadError::damaged(last, "its part of the tree is missing"));
        }
        let mut leaves = Frontier::default();
        self.visit(first, last, Detail::Facts, |entry| {
            leaves.push(&entry.hash, |_, _| {});
            Ok(true)
        })?;
        Ok(leaves.root())
    }
}
