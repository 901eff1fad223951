//! The tree's proofs: our own, and the cases of transparency-dev/merkle where those are at hand.

use std::path::Path;

use base64::prelude::*;
use deedlog_chain::Hash;
use deedlog_chain::tree::{self, Frontier, ProveError};
use serde_json::Value;

use crate::history::History;

#[test]
fn every_proof_in_small_trees_holds_for_its_own_position_alone() {
    let history = History::of(18);
    let read = |part| history.subtree(part);
    for size in 1..=18 {
        let root = history.root(size);
        assert_eq!(Frontier::load(size, read).unwrap().root(), root);
        for seq in 1..=size {
            let proof = tree::prove_inclusion(seq - 1, size, read).unwrap();
            let leaf = tree::leaf(&history.hash(seq));
            assert!(tree::check_inclusion(&proof, seq - 1, leaf, size, root));
            assert!(!tree::check_inclusion(&proof, seq, leaf, size, root));
            let proof = tree::prove_consistency(seq, size, read).unwrap();
            assert!(tree::check_consistency(&proof, (seq, history.root(seq)), (size, root)));
            assert!(!tree::check_consistency(&proof, (seq, history.root(seq - 1)), (size, root)));
        }
        assert!(matches!(tree::prove_inclusion(size, size, read), Err(ProveError::OutOfRange)));
        assert!(matches!(
            tree::prove_consistency(size + 1, size, read),
            Err(ProveError::OutOfRange)
        ));
        assert_eq!(tree::prove_consistency(0, size, read).unwrap(), []);
    }
}

fn bytes(value: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(value.as_str().unwrap()).unwrap()
}

/// A value of another length than 32 is no hash, so a case that has one cannot hold.
fn hash(value: &Value) -> Option<Hash> {
    bytes(value).try_into().ok().map(Hash)
}

fn proof(case: &Value) -> Option<Vec<Hash>> {
    case["proof"].as_array().into_iter().flatten().map(hash).collect()
}

fn inclusion_holds(case: &Value) -> Option<bool> {
    let index = case["leafIdx"].as_u64().unwrap();
    let size = case["treeSize"].as_u64().unwrap();
    let leaf = hash(&case["leafHash"])?;
    let root = hash(&case["root"])?;
    Some(tree::check_inclusion(&proof(case)?, index, leaf, size, root))
}

fn consistency_holds(case: &Value) -> Option<bool> {
    // These cases use short words for roots that are only compared, so each gets a stand-in.
    let tree = |size: &str, root: &str| {
        let stand_in = || Hash::default().link(&bytes(&case[root]));
        (case[size].as_u64().unwrap(), hash(&case[root]).unwrap_or_else(stand_in))
    };
    Some(tree::check_consistency(&proof(case)?, tree("size1", "root1"), tree("size2", "root2")))
}

#[test]
#[ignore = "skipped without the public data sets: `make test DATA=FOLDER` runs it"]
fn all_196_public_cases_agree() {
    let data = std::env::var_os("DEEDLOG_PUBLIC_DATA").expect("it names the public data sets");
    let check = |file: &str, holds: fn(&Value) -> Option<bool>| {
        let text = std::fs::read_to_string(Path::new(&data).join("rfc6962").join(file)).unwrap();
        assert_eq!(text.lines().count(), 98);
        for line in text.lines() {
            let case: Value = serde_json::from_str(line).unwrap();
            assert_eq!(holds(&case) != Some(true), case["wantErr"], "{line}");
        }
    };
    check("inclusion.jsonl", inclusion_holds);
    check("consistency.jsonl", consistency_holds);
}
