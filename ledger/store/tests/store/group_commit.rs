use std::sync::Arc;

use deedlog_chain::Seq;
use deedlog_store::{AppendError, Detail, NewEvent, OpenError, Options, Position};
use futures::future::join_all;
use tokio::sync::Mutex;

use crate::support::*;

/// Queues the batches while the writer is held up, as a slow sync would hold it.
/// Gives their results, and how many syncs they took.
async fn queued_together(
    scratch: &Scratch,
    batches: Vec<Vec<NewEvent>>,
) -> (Vec<Result<Vec<Position>, AppendError>>, u64) {
    static GATE: Mutex<()> = Mutex::const_new(());
    let clock_us = || {
        drop(GATE.blocking_lock());
        0
    };
    let ledger = scratch.open_with(Options { clock_us, ..Options::default() });
    let held = GATE.lock().await;
    let mut pending = Vec::new();
    for batch in batches {
        pending.push(ledger.submit(ACTOR, batch).await.unwrap().committed());
    }
    drop(held);
    (join_all(pending).await, ledger.marks().syncs)
}

#[tokio::test]
async fn sixty_four_waiting_writers_share_one_sync() {
    let scratch = Scratch::new();
    let batches = (1..=64).map(|number| notes(number..=number)).collect();
    let (results, syncs) = queued_together(&scratch, batches).await;
    let positions: Vec<_> = results.into_iter().flat_map(Result::unwrap).collect();
    assert_eq!(seqs(&positions), Vec::from_iter(1..=64));
    assert_eq!(syncs, 1);
    assert_eq!(scratch.verified_entries(), 64);
}

#[tokio::test]
async fn batches_of_one_group_see_each_other_and_fail_alone() {
    let scratch = Scratch::new();
    let batches = vec![
        vec![on_stream("a", "s", 0)],
        vec![note("lost"), on_stream("b", "s", 0)],
        vec![on_stream("a", "s", 0)],
        vec![note("a")],
        vec![on_stream("c", "s", 1), note("lost")],
    ];
    let (results, syncs) = queued_together(&scratch, batches).await;
    assert!(matches!(results[1], Err(AppendError::UnexpectedSeq { actual: Seq(1), .. })));
    assert!(matches!(results[2].as_deref(), Ok([Position { seq: Seq(1), repeated: true, .. }])));
    assert!(matches!(results[3], Err(AppendError::Conflict { seq: Some(Seq(1)), .. })));
    assert_eq!(seqs(results[4].as_ref().unwrap()), [2, 3]);
    assert_eq!((syncs, scratch.verified_entries()), (1, 3));
}

#[tokio::test(flavor = "multi_thread")]
async fn racing_writers_on_an_empty_ledger_make_one_chain() {
    let scratch = Scratch::new();
    let ledger = Arc::new(scratch.open());
    let writers = (0..64).map(|writer| {
        let ledger = Arc::clone(&ledger);
        tokio::spawn(async move {
            let mut positions = Vec::new();
            for round in 0..10 {
                let pair = ["a", "b"].map(|half| note(&format!("{writer}-{round}-{half}")));
                positions.extend(append(&ledger, pair.into()).await);
            }
            positions
        })
    });
    let positions: Vec<_> = join_all(writers).await.into_iter().flat_map(Result::unwrap).collect();

    assert!(positions.chunks(2).all(|pair| pair[0].seq.next() == pair[1].seq));
    for position in &positions {
        let entry = ledger.reader().get(position.seq, Detail::Content).unwrap();
        assert_eq!((&entry.record.id, entry.hash), (&position.id, position.hash));
    }
    assert_eq!(scratch.verified_entries(), 64 * 20);
}

#[test]
fn a_directory_admits_one_writer() {
    let scratch = Scratch::new();
    let _first = scratch.open();
    assert!(matches!(scratch.refusal(), OpenError::InUse(_)));
}

#[tokio::test]
async fn closing_writes_what_is_queued_and_takes_no_more() {
    let scratch = Scratch::new();
    let ledger = scratch.open();
    let pending = ledger.submit(ACTOR, notes(1..=3)).await.unwrap();
    ledger.close().unwrap();
    assert_eq!(seqs(&pending.committed().await.unwrap()), [1, 2, 3]);
    assert_eq!(ledger.signed().1.size, Seq(3));
    assert!(matches!(ledger.append(ACTOR, notes(4..=4)).await, Err(AppendError::Closed)));
}
