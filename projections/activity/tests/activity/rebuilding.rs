use std::fs;
use std::path::Path;
use std::sync::Arc;

use deedlog_activity::view::{FOLD, Row, get};
use deedlog_chain::Seq;
use deedlog_engine::{Projection, Rows};
use deedlog_testkit::{Scratch, allowed, completed};

use crate::{all_rows, view};

/// A ledger of 50 calls whose views are folded and closed, and their rows.
async fn folded(prefix: &str) -> (Scratch, Vec<Row>) {
    let scratch = Scratch::default();
    let calls = (0..50).map(|number| format!("{prefix}{number}"));
    let events: Vec<_> = calls.flat_map(|id| [allowed(&id), completed(&id, "success")]).collect();
    scratch.append("gateway", &events).await;
    let rows = all_rows(&scratch.runner(&FOLD));
    assert_eq!(rows.len(), 50);
    (scratch, rows)
}

fn raw(scratch: &Scratch) -> rocksdb::DB {
    rocksdb::DB::open_default(scratch.projections().join("activity")).unwrap()
}

fn assert_rebuilt(scratch: &Scratch, rows: &[Row]) {
    let runner = scratch.runner(&FOLD);
    assert_eq!(view(&runner).seq(), Seq(0));
    assert_eq!(all_rows(&runner), rows);
}

fn overwrite_files(dir: &Path) {
    for file in fs::read_dir(dir).unwrap() {
        fs::write(file.unwrap().path(), "garbage").unwrap();
    }
}

#[tokio::test]
async fn an_intact_view_goes_on_from_its_cursor() {
    let (scratch, rows) = folded("c").await;
    scratch.append("gateway", &[allowed("later")]).await;
    let runner = scratch.runner(&FOLD);
    assert_eq!(view(&runner).seq(), Seq(100));
    assert_eq!(all_rows(&runner).split_last().unwrap().1, rows);
}

#[tokio::test]
async fn a_deleted_or_damaged_view_comes_back_the_same() {
    let (scratch, rows) = folded("c").await;
    let dir = scratch.projections().join("activity");
    fs::remove_dir_all(scratch.projections()).unwrap();
    assert_rebuilt(&scratch, &rows);
    overwrite_files(&dir);
    assert_rebuilt(&scratch, &rows);
    fs::remove_file(dir.join("CURRENT")).unwrap();
    assert_rebuilt(&scratch, &rows);
}

#[tokio::test]
async fn a_view_of_another_version_is_rebuilt() {
    let (scratch, rows) = folded("c").await;
    let db = raw(&scratch);
    let cursor = db.get("\0cursor").unwrap().unwrap();
    let (version, seq, hash): (u32, u64, [u8; 32]) = rmp_serde::from_slice(&cursor).unwrap();
    db.put("\0cursor", rmp_serde::to_vec(&(version + 1, seq, hash)).unwrap()).unwrap();
    drop(db);
    assert_rebuilt(&scratch, &rows);
}

#[tokio::test]
async fn a_view_of_another_ledger_of_the_same_length_is_rebuilt() {
    let (scratch, rows) = folded("c").await;
    let (other, _) = folded("other").await;
    fs::remove_dir_all(scratch.projections()).unwrap();
    fs::rename(other.projections(), scratch.projections()).unwrap();
    assert_rebuilt(&scratch, &rows);
}

#[tokio::test]
async fn a_query_that_meets_a_damaged_row_is_answered_from_a_rebuild() {
    let (scratch, rows) = folded("c").await;
    raw(&scratch).put(b"r\0\0\0\x07", "garbage").unwrap();
    let runner = scratch.runner(&FOLD);
    let read = |rows: &Rows<'_>| get(rows, "c7");
    assert!(view(&runner).read(read).is_err());
    tokio::spawn(Arc::clone(&runner).run());
    assert_eq!(Projection::new(&runner, &FOLD).query(read).await.unwrap().as_ref(), Some(&rows[7]));
}

#[tokio::test]
async fn a_query_sees_every_append_acknowledged_before_it() {
    let scratch = Scratch::default();
    let runner = scratch.runner(&FOLD);
    tokio::spawn(Arc::clone(&runner).run());
    for id in (0..20).map(|number| format!("c{number}")) {
        scratch.append("gateway", &[allowed(&id)]).await;
        let projection = Projection::new(&runner, &FOLD);
        let row = projection.query(move |rows| get(rows, &id));
        assert!(row.await.unwrap().is_some());
    }
}
