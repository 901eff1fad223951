use std::time::Duration;

use deedlog_chain::Seq;
use deedlog_store::{AppendError, Commit, Detail, Ledger, NewEvent, Options, Pending, ReadError};
use futures::FutureExt;

use crate::support::*;

fn replicated(scratch: &Scratch) -> Ledger {
    scratch.open_with(Options { commit: Commit::WhenTold, ..Options::default() })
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
    let ledger = replicated(&scratch);
    let mut answer = Box::pin(synced(&ledger, vec![on_stream("a", "s", 0)]).await.committed());
    let reader = ledger.reader();
    assert!((&mut answer).now_or_never().is_none());
    assert!(reader.page(Seq(1), 10, Detail::Facts).unwrap().is_empty());
    assert!(matches!(reader.get(Seq(1), Detail::Facts), Err(ReadError::NotFound { .. })));
    assert_eq!(reader.find(ACTOR, "a").unwrap(), None);
    assert_eq!(reader.stream("s", Seq(1), 10).unwrap(), []);
    assert_eq!(ledger.checkpoint().unwrap().size, Seq(0));

    ledger.commit_to(Seq(99));
    assert_eq!(seqs(&answer.await.unwrap()), [1]);
    ledger.commit_to(Seq(0));
    assert_eq!((reader.head(), ledger.checkpoint().unwrap().size), (Seq(1), Seq(1)));
}

#[tokio::test]
async fn a_cut_frees_the_seqs_ids_and_streams_above_the_mark() {
    // Inside a block, at its end, and on both sides of a stored subtree's end.
    for keep in [0, 1, 63, 64, 65, 130] {
        let scratch = Scratch::new();
        let ledger = replicated(&scratch);
        let batch = (1..=200).map(|seq| on_stream(&format!("n{seq}"), "s", seq - 1)).collect();
        let cut_off = synced(&ledger, batch).await;
        ledger.commit_to(Seq(keep));

        let tail = ledger.cut_back().await.unwrap();
        assert!(tail.iter().map(|stored| stored.record.seq.0).eq(keep + 1..=200));
        assert!(matches!(cut_off.committed().await, Err(AppendError::CutBack)));

        let mut other = vec![NewEvent { content: None, ..on_stream("n200", "s", keep) }];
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
    let ledger = replicated(&scratch);
    let kept = synced(&ledger, notes(1..=1)).await;
    let cut_off = synced(&ledger, notes(2..=2)).await;
    ledger.commit_to(Seq(1));
    ledger.cut_back().await.unwrap();
    synced(&ledger, vec![note("in-its-place")]).await;
    ledger.commit_to(Seq(2));
    assert_eq!(seqs(&kept.committed().await.unwrap()), [1]);
    assert!(matches!(cut_off.committed().await, Err(AppendError::CutBack)));
}

#[tokio::test]
async fn an_uncommitted_tail_stays_uncommitted_across_a_restart() {
    let scratch = Scratch::new();
    let ledger = replicated(&scratch);
    synced(&ledger, notes(1..=5)).await;
    ledger.commit_to(Seq(3));
    drop(ledger);
    let marks = replicated(&scratch).marks();
    assert_eq!((marks.synced, marks.committed), (Seq(5), Seq(3)));
}
