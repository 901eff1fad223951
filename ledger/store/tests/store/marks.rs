use std::time::Duration;

use deedlog_chain::Seq;
use deedlog_store::{AppendError, Detail, Ledger, NewEvent, Options, Pending, ReadError};
use futures::FutureExt;

use crate::support::*;

/// Its one entry begins a replicated term, and is committed.
async fn replicated(scratch: &Scratch) -> Ledger {
    let ledger = scratch.open();
    synced(&ledger, vec![term(true)]).await;
    assert_eq!(ledger.reader().head(), Seq(0));
    ledger.commit_to(Seq(1));
    ledger
}

/// Submits new events, and waits until they are on disk.
async fn synced(ledger: &Ledger, events: Vec<NewEvent>) -> Pending {
    let last = Seq(ledger.marks().synced.0 + events.len() as u64);
    let pending = ledger.submit(ACTOR, events).await.unwrap();
    while ledger.marks().synced < last {
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    pending
}

#[tokio::test]
async fn nothing_above_the_committed_mark_is_acknowledged_shown_or_signed() {
    let scratch = Scratch::new();
    let ledger = replicated(&scratch).await;
    let mut answer = Box::pin(synced(&ledger, vec![on_stream("a", "s", 0)]).await.committed());
    let reader = ledger.reader();
    assert!((&mut answer).now_or_never().is_none());
    assert!(reader.page(Seq(2), 10, Detail::Facts).unwrap().is_empty());
    assert!(matches!(reader.get(Seq(2), Detail::Facts), Err(ReadError::NotFound { .. })));
    assert_eq!(reader.find(ACTOR, "a").unwrap(), None);
    assert_eq!(reader.stream("s", Seq(1), 10).unwrap(), []);
    assert_eq!(ledger.checkpoint().unwrap().size, Seq(1));

    ledger.commit_to(Seq(99));
    assert_eq!(seqs(&answer.await.unwrap()), [2]);
    ledger.commit_to(Seq(0));
    assert_eq!((reader.head(), ledger.checkpoint().unwrap().size), (Seq(2), Seq(2)));
}

#[tokio::test]
async fn a_cut_frees_the_seqs_ids_and_streams_above_the_mark() {
    // Inside a block, at its end, and on both sides of a stored subtree's end.
    for keep in [1, 2, 63, 64, 65, 66, 130] {
        let scratch = Scratch::new();
        let ledger = replicated(&scratch).await;
        let before = |seq| if seq == 2 { 0 } else { seq - 1 };
        let batch = (2..=200).map(|seq| on_stream(&format!("n{seq}"), "s", before(seq))).collect();
        let cut_off = synced(&ledger, batch).await;
        ledger.commit_to(Seq(keep));

        let tail = ledger.cut_back().await.unwrap();
        assert!(tail.iter().map(|stored| stored.record.seq.0).eq(keep + 1..=200));
        assert!(matches!(cut_off.committed().await, Err(AppendError::CutBack)));
        assert!(ledger.uncommitted(Seq(keep + 1), usize::MAX).is_empty());

        let mut other =
            vec![NewEvent { content: None, ..on_stream("n200", "s", before(keep + 1)) }];
        other.extend(notes(1001..=1199));
        let pending = synced(&ledger, other).await;
        ledger.commit_to(Seq(keep + 200));
        assert_eq!(pending.committed().await.unwrap()[0].seq, Seq(keep + 1));
        drop(ledger);
        assert_eq!(scratch.open().reader().head(), Seq(keep + 200));
        assert_eq!(scratch.verified_entries(), keep + 200);
    }
}

#[tokio::test]
async fn an_append_committed_before_a_cut_is_acknowledged() {
    let scratch = Scratch::new();
    let ledger = replicated(&scratch).await;
    let kept = synced(&ledger, notes(1..=1)).await;
    let cut_off = synced(&ledger, notes(2..=2)).await;
    ledger.commit_to(Seq(2));
    ledger.cut_back().await.unwrap();
    synced(&ledger, vec![note("in-its-place")]).await;
    ledger.commit_to(Seq(3));
    assert_eq!(seqs(&kept.committed().await.unwrap()), [2]);
    assert!(matches!(cut_off.committed().await, Err(AppendError::CutBack)));
}

#[tokio::test]
async fn a_members_uncommitted_tail_stays_uncommitted_across_a_restart() {
    let scratch = Scratch::new();
    let ledger = replicated(&scratch).await;
    synced(&ledger, notes(1..=4)).await;
    ledger.commit_to(Seq(3));
    drop(ledger);
    let marks = Ledger::open_member(&scratch.dir, Options::default(), None).unwrap().marks();
    assert_eq!((marks.synced, marks.committed), (Seq(5), Seq(3)));
}

#[tokio::test]
async fn a_local_term_commits_all_that_is_synced() {
    let scratch = Scratch::new();
    let ledger = replicated(&scratch).await;
    synced(&ledger, notes(1..=2)).await;
    assert_eq!(seqs(&append(&ledger, vec![term(false)]).await), [4]);
    assert_eq!(seqs(&append(&ledger, notes(3..=3)).await), [5]);
}

#[tokio::test]
async fn a_replica_is_given_whole_batches() {
    let scratch = Scratch::new();
    let ledger = replicated(&scratch).await;
    synced(&ledger, notes(1..=3)).await;
    synced(&ledger, notes(4..=5)).await;
    let count = |from, bytes| ledger.uncommitted(Seq(from), bytes).len();
    assert_eq!(
        [count(2, 1), count(2, usize::MAX), count(5, 1), count(1, 1), count(7, 1)],
        [3, 5, 2, 0, 0]
    );
}

#[tokio::test]
async fn a_call_is_chained_ahead_of_bulk_work_that_waits() {
    let scratch = Scratch::new();
    let ledger = replicated(&scratch).await;
    synced(&ledger, notes(1..=10_000)).await;
    let mut next_bulk = Box::pin(ledger.submit(ACTOR, notes(10_001..=13_000)));
    assert!((&mut next_bulk).now_or_never().is_none());

    let large =
        NewEvent { content: Some(vec![b'x'; 1 << 20].into()), ..on_stream("c", "call/c", 0) };
    let call = synced(&ledger, vec![large]).await;
    ledger.commit_to(Seq(10_002));
    assert_eq!(seqs(&call.committed().await.unwrap()), [10_002]);
    next_bulk.await.unwrap();
}
