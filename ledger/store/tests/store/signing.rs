use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;

use deedlog_chain::{Seq, Trust, VerifierKey};
use deedlog_store::{OpenError, Options, Original};

use crate::support::*;

async fn rotate(scratch: &Scratch) -> VerifierKey {
    let ledger = Arc::new(scratch.open());
    tokio::task::spawn_blocking(move || ledger.rotate_key(ACTOR)).await.unwrap().unwrap()
}

#[tokio::test]
async fn an_append_is_signed_without_being_asked() {
    let scratch = Scratch::new();
    let ledger = scratch.open();
    append(&ledger, notes(1..=2)).await;
    let signed = async {
        while ledger.signed().1.size < Seq(2) {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), signed).await.unwrap();
    assert_eq!(scratch.verify(Trust::default()).unwrap().checkpoint.size, Seq(2));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_first_key_vouches_for_history_signed_after_a_rotation() {
    let scratch = Scratch::holding(2).await;
    let (first, earlier) = scratch.open().signed();
    let next = rotate(&scratch).await;
    append(&scratch.open(), notes(3..=4)).await;

    assert_ne!(first.origin(), next.origin());
    let verified = scratch.verify(Trust { key: Some(first), earlier: Some(earlier) }).unwrap();
    assert_eq!((verified.entries, verified.signer), (6, next));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rotation_cut_off_after_its_entry_is_finished_at_the_next_start() {
    let scratch = Scratch::holding(2).await;
    let before = ["signing.key", "checkpoint"].map(|name| scratch.path(name));
    let before = before.map(|path| (fs::read(&path).unwrap(), path));
    let next = rotate(&scratch).await;
    fs::rename(scratch.path("signing.key"), scratch.path("signing.key.next")).unwrap();
    before.iter().for_each(|(bytes, path)| fs::write(path, bytes).unwrap());

    drop(scratch.open());
    assert_eq!(scratch.verify(Trust::default()).unwrap().signer, next);
    assert!(!scratch.path("signing.key.next").exists());
}

#[tokio::test]
async fn a_missing_or_foreign_key_is_refused_and_not_replaced() {
    let scratch = Scratch::holding(1).await;
    let other = Scratch::holding(1).await;
    let moved = other.path("moved.key");
    fs::rename(scratch.path("signing.key"), &moved).unwrap();
    assert!(matches!(scratch.refusal(), OpenError::SigningKey { .. }));
    assert!(!scratch.path("signing.key").exists());
    fs::copy(other.path("signing.key"), scratch.path("signing.key")).unwrap();
    assert!(matches!(scratch.refusal(), OpenError::SigningKey { .. }));

    let ledger = scratch.open_with(Options { signing_key: Some(moved), ..Options::default() });
    assert_eq!(&ledger.signed().0, ledger.first_key());
}

#[tokio::test]
async fn the_directory_and_the_key_are_the_owners_alone() {
    let scratch = Scratch::holding(0).await;
    let mode = |name| fs::metadata(scratch.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(""), mode("signing.key")), (0o700, 0o600));
}

#[tokio::test(flavor = "multi_thread")]
async fn the_secret_is_the_ledgers_own_and_outlasts_rotations() {
    let secret_of = |scratch: &Scratch| *scratch.open().secret().unwrap().as_bytes();
    let scratch = Scratch::holding(1).await;
    let secret = secret_of(&scratch);
    assert_ne!(secret, secret_of(&Scratch::holding(1).await));

    for _ in 0..2 {
        rotate(&scratch).await;
        assert_eq!(secret_of(&scratch), secret);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_secret_outlasts_a_backup_and_a_restore() {
    let scratch = Scratch::holding(1).await;
    let backup = Scratch::new();
    let restored = Scratch::new();
    let secret = *scratch.open().secret().unwrap().as_bytes();
    rotate(&scratch).await;
    let key_path = scratch.dir.path().with_file_name("recovery.key");
    let original = Original::open(&scratch.dir).unwrap();
    original.back_up(&backup.dir, &key_path, |_| ()).await.unwrap();

    let backup = Original::open(&backup.dir).unwrap();
    let restoring = backup.restore(
        &restored.dir,
        Options::default(),
        &key_path,
        Trust::default(),
        ACTOR,
        || (),
    );
    restoring.await.unwrap().finish().unwrap();
    assert_eq!(*restored.open().secret().unwrap().as_bytes(), secret);
}
