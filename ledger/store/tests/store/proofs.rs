//! The store's proofs against RFC 6962's own recursive definitions.

use deedlog_chain::{Hash, Seq};
use deedlog_store::ReadError;
use sha2::{Digest, Sha256};

use crate::support::*;

fn sha256(parts: &[&[u8]]) -> Hash {
    Hash(Sha256::digest(parts.concat()).into())
}

fn halves(leaves: &[Hash]) -> (&[Hash], &[Hash]) {
    leaves.split_at(leaves.len().next_power_of_two() / 2)
}

fn root(leaves: &[Hash]) -> Hash {
    match leaves {
        [] => sha256(&[]),
        [leaf] => sha256(&[&[0], &leaf.0]),
        _ => sha256(&[&[1], &root(halves(leaves).0).0, &root(halves(leaves).1).0]),
    }
}

fn path(index: usize, leaves: &[Hash]) -> Vec<Hash> {
    match halves(leaves) {
        ([], _) => Vec::new(),
        (left, right) if index < left.len() => [path(index, left), vec![root(right)]].concat(),
        (left, right) => [path(index - left.len(), right), vec![root(left)]].concat(),
    }
}

fn subproof(old: usize, leaves: &[Hash], whole: bool) -> Vec<Hash> {
    match halves(leaves) {
        _ if old == leaves.len() => Vec::from_iter((!whole).then(|| root(leaves))),
        (left, right) if old <= left.len() => {
            [subproof(old, left, whole), vec![root(right)]].concat()
        }
        (left, right) => [subproof(old - left.len(), right, false), vec![root(left)]].concat(),
    }
}

#[tokio::test]
async fn roots_and_proofs_are_those_of_a_naive_tree() {
    let scratch = Scratch::new();
    let mut leaves = Vec::new();
    for batch in [1..=1, 2..=70, 71..=127, 128..=300] {
        leaves.extend(append(&scratch.open(), notes(batch)).await.iter().map(|at| at.hash));
    }
    let ledger = scratch.open();
    let reader = ledger.reader();
    let seq = |number: usize| Seq(number as u64);
    assert_eq!(reader.root(Seq(0)).unwrap(), root(&[]));
    let sizes = [1, 2, 3, 7, 63, 64, 65, 127, 128, 129, 192, 255, 256, 257, 300];
    for size in sizes {
        let tree = &leaves[..size];
        assert_eq!(reader.root(seq(size)).unwrap(), root(tree), "size {size}");
        for at in sizes.into_iter().filter(|at| *at <= size) {
            let inclusion = reader.prove_inclusion(seq(at), seq(size)).unwrap();
            assert_eq!(inclusion, path(at - 1, tree), "{at} in {size}");
            let consistency = reader.prove_consistency(seq(at), seq(size)).unwrap();
            assert_eq!(consistency, subproof(at, tree, true), "{at} to {size}");
        }
    }
}

#[tokio::test]
async fn nothing_is_proven_of_entries_that_are_not_there() {
    let scratch = Scratch::holding(3).await;
    let ledger = scratch.open();
    let reader = ledger.reader();
    for proof in [
        reader.prove_inclusion(Seq(0), Seq(3)),
        reader.prove_inclusion(Seq(3), Seq(2)),
        reader.prove_inclusion(Seq(1), Seq(4)),
        reader.prove_consistency(Seq(3), Seq(2)),
        reader.prove_consistency(Seq(1), Seq(4)),
    ] {
        assert!(matches!(proof, Err(ReadError::NotFound { .. })), "{proof:?}");
    }
}
