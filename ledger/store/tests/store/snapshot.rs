use deedlog_chain::Seq;
use deedlog_store::{Detail, OpenError, Snapshot};

use crate::support::*;

#[tokio::test]
async fn a_snapshot_changes_no_file() {
    let scratch = Scratch::holding(3).await;
    append(&scratch.open(), notes(4..=100)).await;
    let before = scratch.files();
    assert_eq!(scratch.verified_entries(), 100);
    assert!(scratch.files() == before);
}

#[test]
fn a_snapshot_of_nothing_creates_nothing() {
    let scratch = Scratch::new();
    assert!(matches!(Snapshot::open(&scratch.dir), Err(OpenError::NoLedger(_))));
    assert!(!scratch.dir.path().exists());
}

#[tokio::test]
async fn a_snapshot_stands_still_beside_a_writer() {
    let scratch = Scratch::holding(3).await;
    let ledger = scratch.open();
    append(&ledger, notes(4..=5)).await;
    let snapshot = Snapshot::open(&scratch.dir).unwrap();
    append(&ledger, notes(6..=9)).await;
    drop(ledger);
    drop(scratch.open());
    let ids = snapshot.reader.scan(Seq(1), Detail::Content).map(|at| at.unwrap().entry.record.id);
    assert_eq!(Vec::from_iter(ids), ["n1", "n2", "n3", "n4", "n5"]);
}
