use std::sync::atomic::{AtomicI64, Ordering};

use deedlog_chain::{MAX_CONTENT_BYTES, Seq, facts};
use deedlog_store::{AppendError, Detail, MAX_BATCH_EVENTS, NewEvent, Options};

use crate::support::*;

#[tokio::test]
async fn expected_seq_must_be_the_last_of_its_stream() {
    let scratch = Scratch::new();
    let first = vec![on_stream("a", "s", 0), on_stream("b", "s2", 0), on_stream("c", "s", 1)];
    append(&scratch.open(), first).await;
    let ledger = scratch.open();
    for stale in [0, 1, 2, 4] {
        let refused = ledger.append(ACTOR, vec![note("x"), on_stream("d", "s", stale)]).await;
        assert!(matches!(refused, Err(AppendError::UnexpectedSeq { actual: Seq(3), .. })));
    }
    assert_eq!(seqs(&append(&ledger, vec![on_stream("d", "s", 3)]).await), [4]);
    assert_eq!(ledger.reader().stream("s", Seq(1), 10).unwrap(), [1, 3, 4].map(Seq));
}

#[tokio::test]
async fn a_repeat_is_found_before_its_expected_seq_is_checked() {
    let scratch = Scratch::new();
    let ledger = scratch.open();
    append(&ledger, vec![on_stream("a", "s", 0)]).await;
    let retried = append(&ledger, vec![on_stream("a", "s", 0), on_stream("b", "s", 1)]).await;
    assert_eq!(seqs(&retried), [1, 2]);
}

#[tokio::test]
async fn one_bad_event_refuses_its_whole_batch() {
    let scratch = Scratch::new();
    let ledger = scratch.open();
    let long_facts = facts::encode(&std::collections::BTreeMap::from([("a", "x".repeat(16_384))]));
    let cases = [
        ("id", note("")),
        ("id", note("a b")),
        ("id", note(&"a".repeat(129))),
        ("kind", NewEvent { kind: "Custom.note".into(), ..note("k") }),
        ("kind", NewEvent { kind: "custom..note".into(), ..note("k") }),
        ("kind", NewEvent { kind: "custom.>".into(), ..note("k") }),
        ("stream", NewEvent { stream: "a\0b".into(), ..note("k") }),
        ("stream", NewEvent { expected_seq: Some(Seq(0)), ..note("k") }),
        ("facts", NewEvent { facts: vec![0x90].into(), ..note("k") }),
        ("facts", NewEvent { facts: vec![0x81, 0xa1].into(), ..note("k") }),
        ("facts", NewEvent { facts: long_facts.into(), ..note("k") }),
        ("content", NewEvent { content: Some(vec![0; MAX_CONTENT_BYTES + 1].into()), ..note("k") }),
    ];
    for (field, bad) in cases {
        let error = ledger.append(ACTOR, vec![note("good"), bad]).await.unwrap_err();
        assert!(matches!(error, AppendError::Invalid { index: 1, .. }), "{error}");
        assert!(error.to_string().contains(field), "{error}");
    }
    assert_eq!(ledger.marks().synced, Seq(0));
    assert!(!append(&ledger, vec![note("good")]).await[0].repeated);
}

#[tokio::test]
async fn a_batch_may_reach_each_limit_but_not_pass_it() {
    let scratch = Scratch::new();
    let ledger = scratch.open();
    let largest = NewEvent { content: Some(vec![7; MAX_CONTENT_BYTES].into()), ..note("large") };
    let most = MAX_BATCH_EVENTS as u64;
    for batch in [notes(0..=most), vec![largest.clone(), largest.clone()]] {
        assert!(matches!(ledger.append(ACTOR, batch).await, Err(AppendError::TooLarge(_))));
    }
    append(&ledger, vec![largest.clone(), note(&"a".repeat(128))]).await;
    append(&ledger, notes(1..=most)).await;
    let read = ledger.reader().get(Seq(1), Detail::Content).unwrap();
    assert!(read.content.bytes() == largest.content.as_ref());
    assert_eq!(ledger.reader().head(), Seq(most + 2));
}

#[tokio::test]
async fn the_last_entry_of_each_batch_is_marked() {
    let scratch = Scratch::new();
    let ledger = scratch.open();
    append(&ledger, notes(1..=2)).await;
    append(&ledger, ["a", "b", "n1"].map(note).into()).await;
    let page = ledger.reader().page(Seq(1), 10, Detail::Facts).unwrap();
    assert_eq!(Vec::from_iter(page.iter().map(|at| at.ends_batch)), [false, true, false, true]);
}

#[tokio::test]
async fn times_never_decrease_when_the_clock_steps_back() {
    static NOW_US: AtomicI64 = AtomicI64::new(0);
    let scratch = Scratch::new();
    let options = Options { clock_us: || NOW_US.load(Ordering::SeqCst), ..Options::default() };
    for run in [[500, 100], [50, 600]] {
        let ledger = scratch.open_with(options.clone());
        for now_us in run {
            NOW_US.store(now_us, Ordering::SeqCst);
            append(&ledger, vec![note(&now_us.to_string())]).await;
        }
    }
    let page = scratch.open().reader().page(Seq(1), 10, Detail::Facts).unwrap();
    assert_eq!(Vec::from_iter(page.iter().map(|at| at.record.time_us)), [500, 500, 500, 600]);
}
