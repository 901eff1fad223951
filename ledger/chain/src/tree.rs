//! The RFC 6962 tree over entry hashes. Leaf `n - 1` holds the hash of entry `n`.

use std::cell::RefCell;

use tlog_tiles::tlog;

use crate::Hash;

/// The tree's hash of the leaf that holds `entry_hash`.
pub fn leaf(entry_hash: &Hash) -> Hash {
    Hash(tlog::record_hash(&entry_hash.0).0)
}

pub(crate) fn parent(left: Hash, right: Hash) -> Hash {
    Hash(tlog::node_hash(tlog::Hash(left.0), tlog::Hash(right.0)).0)
}

/// A complete subtree, over the leaves from `index << level` up to `(index + 1) << level`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Subtree {
    /// 0 for a leaf.
    pub level: u8,
    /// Its position among the subtrees of that level.
    pub index: u64,
}

/// The right edge of a tree: all that is needed to grow it and to know its root.
#[derive(Debug, Clone, Default)]
pub struct Frontier {
    size: u64,
    /// The hashes of the largest complete subtrees, from left to right.
    peaks: Vec<Hash>,
}

impl Frontier {
    /// The edge of the tree of `size` leaves, from stored subtrees.
    pub fn load<E>(size: u64, read: impl Fn(Subtree) -> Result<Hash, E>) -> Result<Self, E> {
        let levels = (0..64u8).rev().filter(|level| size >> level & 1 == 1);
        let peaks = levels.map(|level| read(Subtree { level, index: (size >> level) - 1 }));
        Ok(Self { size, peaks: peaks.collect::<Result<_, _>>()? })
    }

    /// Adds an entry, and hands each subtree above the leaf that this completes to `completed`.
    pub fn push(&mut self, entry_hash: &Hash, mut completed: impl FnMut(Subtree, Hash)) {
        let mut hash = leaf(entry_hash);
        self.size += 1;
        for level in 1..=self.size.trailing_zeros() as u8 {
            hash = parent(self.peaks.pop().expect("a peak stands for each set bit"), hash);
            completed(Subtree { level, index: (self.size >> level) - 1 }, hash);
        }
        self.peaks.push(hash);
    }

    /// Adds a complete subtree by its hash, and gives the new size. None where it cannot stand here.
    pub fn push_subtree(&mut self, level: u8, mut hash: Hash) -> Option<u64> {
        let leaves =
            1u64.checked_shl(level.into()).filter(|leaves| self.size.is_multiple_of(*leaves))?;
        self.size = self.size.checked_add(leaves)?;
        for _ in u32::from(level)..self.size.trailing_zeros() {
            hash = parent(self.peaks.pop()?, hash);
        }
        self.peaks.push(hash);
        Some(self.size)
    }

    /// The root hash.
    pub fn root(&self) -> Hash {
        let root = self.peaks.iter().rev().copied().reduce(|right, left| parent(left, right));
        root.unwrap_or(Hash(tlog::EMPTY_HASH.0))
    }
}

/// Why no proof could be made.
#[derive(Debug, thiserror::Error)]
pub enum ProveError<E> {
    /// The position or the older size lies outside the tree.
    #[error("the position lies outside the tree")]
    OutOfRange,
    /// A subtree could not be read.
    #[error(transparent)]
    Read(E),
}

/// Proves that leaf `index` is in the tree of `size` leaves.
pub fn prove_inclusion<E>(
    index: u64,
    size: u64,
    read: impl Fn(Subtree) -> Result<Hash, E>,
) -> Result<Vec<Hash>, ProveError<E>> {
    let source = Source { read, error: RefCell::new(None) };
    let proof = tlog::prove_record(size, index, &source);
    source.finish(proof)
}

/// Proves that the tree of `size` leaves extends that of `old_size`. From size 0 the proof is empty.
pub fn prove_consistency<E>(
    old_size: u64,
    size: u64,
    read: impl Fn(Subtree) -> Result<Hash, E>,
) -> Result<Vec<Hash>, ProveError<E>> {
    if old_size == 0 {
        return Ok(Vec::new());
    }
    let source = Source { read, error: RefCell::new(None) };
    let proof = tlog::prove_tree(size, old_size, &source);
    source.finish(proof)
}

/// Whether `proof` shows `leaf_hash` at `index` in the tree with this size and root.
pub fn check_inclusion(proof: &[Hash], index: u64, leaf_hash: Hash, size: u64, root: Hash) -> bool {
    let root = tlog::Hash(root.0);
    let leaf_hash = tlog::Hash(leaf_hash.0);
    tlog::check_record(&to_tlog(proof), size, root, index, leaf_hash).is_ok()
}

/// Whether `proof` shows that the newer tree extends the older. Each is a size and a root.
/// As in RFC 6962, no proof starts from size 0.
pub fn check_consistency(proof: &[Hash], older: (u64, Hash), newer: (u64, Hash)) -> bool {
    let old_root = tlog::Hash(older.1.0);
    let root = tlog::Hash(newer.1.0);
    tlog::check_tree(&to_tlog(proof), newer.0, root, older.0, old_root).is_ok()
}

fn to_tlog(hashes: &[Hash]) -> Vec<tlog::Hash> {
    hashes.iter().map(|hash| tlog::Hash(hash.0)).collect()
}

/// Adapts a reading closure to `tlog`, whose error type has no room for the closure's.
struct Source<F, E> {
    read: F,
    error: RefCell<Option<E>>,
}

impl<F, E> Source<F, E> {
    fn finish(
        self,
        proof: Result<Vec<tlog::Hash>, tlog::Error>,
    ) -> Result<Vec<Hash>, ProveError<E>> {
        match proof {
            Ok(hashes) => Ok(hashes.iter().map(|hash| Hash(hash.0)).collect()),
            Err(_) => Err(self.error.into_inner().map_or(ProveError::OutOfRange, ProveError::Read)),
        }
    }
}

impl<F: Fn(Subtree) -> Result<Hash, E>, E> tlog::HashReader for Source<F, E> {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<tlog::Hash>, tlog::Error> {
        let read = |stored: &u64| {
            let (level, index) = tlog::split_stored_hash_index(*stored);
            (self.read)(Subtree { level, index }).map(|hash| tlog::Hash(hash.0)).map_err(|error| {
                self.error.replace(Some(error));
                tlog::Error::IndexesNotInTree
            })
        };
        indexes.iter().map(read).collect()
    }
}
