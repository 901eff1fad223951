use std::fs;

use deedlog_chain::{Seq, Trust};
use deedlog_store::{Detail, OpenError, ReadError, Snapshot};

use crate::support::*;

/// Changes one letter of `text` in the block that ends at `seq`.
fn alter(scratch: &Scratch, family: &str, seq: u64, text: &str) {
    let db = scratch.raw();
    let family = db.cf_handle(family).unwrap();
    let mut block = db.get_cf(family, seq.to_be_bytes()).unwrap().unwrap();
    let at = find(&block, text).unwrap();
    block[at] ^= 1;
    db.put_cf(family, seq.to_be_bytes(), block).unwrap();
}

fn remove(scratch: &Scratch, family: &str, seq: u64) {
    let db = scratch.raw();
    db.delete_cf(db.cf_handle(family).unwrap(), seq.to_be_bytes()).unwrap();
}

#[tokio::test]
async fn a_damaged_entry_reads_as_damaged_and_its_neighbours_still_read() {
    let harms: [fn(&Scratch); 4] = [
        |scratch| alter(scratch, "records", 3, "custom.note"),
        |scratch| alter(scratch, "contents", 3, "content of"),
        |scratch| remove(scratch, "contents", 3),
        |scratch| remove(scratch, "records", 3),
    ];
    for harm in harms {
        let scratch = Scratch::holding(5).await;
        // Past a stored subtree, so that opening reads none of the first five.
        append(&scratch.open(), notes(6..=70)).await;
        harm(&scratch);
        let ledger = scratch.open();
        let reader = ledger.reader();

        let error = reader.get(Seq(3), Detail::Content).unwrap_err();
        assert!(matches!(error, ReadError::Damaged { seq: Seq(3), .. }), "{error}");
        let scanned: Vec<bool> = reader.scan(Seq(1), Detail::Content).map(|e| e.is_ok()).collect();
        assert_eq!(scanned, [true, true, false]);
        assert_eq!(reader.page(Seq(4), 100, Detail::Content).unwrap().len(), 67);
        assert!(scratch.verify(Trust::default()).unwrap_err().to_string().starts_with("entry 3"));
    }
}

#[tokio::test]
async fn damage_in_the_middle_of_the_log_is_refused_and_nothing_is_dropped() {
    let scratch = Scratch::holding(2).await;
    let early_checkpoint = fs::read(scratch.path("checkpoint")).unwrap();
    let ledger = scratch.open();
    for number in 3..=9 {
        append(&ledger, notes(number..=number)).await;
    }
    drop(ledger);
    // As after a crash: no checkpoint vouches for the entries in the log.
    fs::write(scratch.path("checkpoint"), early_checkpoint).unwrap();
    let log = scratch.files_holding("content of n5").remove(0);
    assert_eq!(log.extension().unwrap(), "log");
    let whole = fs::read(&log).unwrap();
    let mut damaged = whole.clone();
    damaged[find(&whole, "content of n5").unwrap()] ^= 1;
    fs::write(&log, damaged).unwrap();

    assert!(matches!(scratch.refusal(), OpenError::Damaged(_)));
    assert!(matches!(Snapshot::open(&scratch.dir), Err(OpenError::Damaged(_))));
    fs::write(&log, whole).unwrap();
    assert_eq!(scratch.open().reader().head(), Seq(9));
}

#[tokio::test]
async fn a_torn_last_write_loses_only_its_own_batch() {
    let scratch = Scratch::holding(2).await;
    let checkpoint = fs::read(scratch.path("checkpoint")).unwrap();
    append(&scratch.open(), notes(3..=9)).await;
    fs::write(scratch.path("checkpoint"), checkpoint).unwrap();
    let log = scratch.files_holding("content of n5").remove(0);
    let bytes = fs::read(&log).unwrap();
    fs::write(&log, &bytes[..find(&bytes, "content of n5").unwrap()]).unwrap();

    assert_eq!(seqs(&append(&scratch.open(), notes(9..=9)).await), [3]);
    assert_eq!(scratch.verified_entries(), 3);
}

#[tokio::test]
async fn a_ledger_behind_its_checkpoint_is_refused() {
    let scratch = Scratch::holding(5).await;
    remove(&scratch, "records", 5);
    assert!(matches!(scratch.refusal(), OpenError::RolledBack { signed: Seq(5), size: Seq(4) }));
    fs::remove_dir_all(scratch.path("ledger")).unwrap();
    assert!(matches!(scratch.refusal(), OpenError::RolledBack { signed: Seq(5), size: Seq(0) }));
}

#[tokio::test]
async fn a_database_that_lost_its_current_file_is_left_as_it_is() {
    let scratch = Scratch::holding(5).await;
    drop(scratch.open());
    fs::remove_file(scratch.path("ledger/CURRENT")).unwrap();
    let before = scratch.files();
    assert!(matches!(scratch.refusal(), OpenError::Damaged(_)));
    assert!(scratch.files() == before);
}

#[tokio::test]
async fn a_missing_or_foreign_checkpoint_is_refused() {
    let scratch = Scratch::holding(2).await;
    let other = Scratch::holding(2).await;
    fs::remove_file(scratch.path("checkpoint")).unwrap();
    assert!(matches!(scratch.refusal(), OpenError::Checkpoint { .. }));
    fs::copy(other.path("checkpoint"), scratch.path("checkpoint")).unwrap();
    assert!(matches!(scratch.refusal(), OpenError::Checkpoint { .. }));
}

#[tokio::test]
async fn a_newer_format_is_refused_by_name_whatever_families_it_has() {
    let changes: [fn(&mut rocksdb::DB); 3] = [
        |_| {},
        |db| db.create_cf("novel", &rocksdb::Options::default()).unwrap(),
        |db| db.drop_cf("tree").unwrap(),
    ];
    for change in changes {
        let scratch = Scratch::holding(1).await;
        let mut db = scratch.raw();
        db.put("format", 2u64.to_be_bytes()).unwrap();
        change(&mut db);
        drop(db);
        assert!(matches!(Snapshot::open(&scratch.dir), Err(OpenError::NewerFormat(2))));
        assert!(matches!(scratch.refusal(), OpenError::NewerFormat(2)));
    }
}
