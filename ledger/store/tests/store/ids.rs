use deedlog_chain::{Seq, facts};
use deedlog_store::{AppendError, NewEvent, Position};

use crate::support::*;

#[tokio::test]
async fn retry_after_restart_appends_once() {
    let scratch = Scratch::new();
    let first = append(&scratch.open(), vec![note("k")]).await.remove(0);
    let ledger = scratch.open();
    append(&ledger, vec![note("other")]).await;
    assert_eq!(append(&ledger, vec![note("k")]).await, [Position { repeated: true, ..first }]);
    assert_eq!(ledger.reader().head(), Seq(2));
}

#[tokio::test]
async fn an_id_with_any_other_event_is_a_conflict() {
    let scratch = Scratch::new();
    append(&scratch.open(), vec![note("k")]).await;
    let ledger = scratch.open();
    let others = [
        NewEvent { kind: "custom.other".into(), ..note("k") },
        NewEvent { stream: "s".into(), ..note("k") },
        NewEvent { facts: facts::from_json(r#"{"a":1}"#).unwrap().into(), ..note("k") },
        NewEvent { content: Some("other".into()), ..note("k") },
        NewEvent { content: None, ..note("k") },
    ];
    for other in others {
        let refused = ledger.append(ACTOR, vec![note("new"), other]).await;
        assert!(matches!(refused, Err(AppendError::Conflict { index: 1, seq: Some(Seq(1)), .. })));
    }
    assert_eq!(ledger.reader().head(), Seq(1));
}

#[tokio::test]
async fn the_same_facts_in_another_order_are_a_repeat() {
    let scratch = Scratch::new();
    let ledger = scratch.open();
    for json in [r#"{"a":1,"b":2}"#, r#"{"b":2,"a":1}"#] {
        let event = NewEvent { facts: facts::from_json(json).unwrap().into(), ..note("k") };
        assert_eq!(seqs(&append(&ledger, vec![event]).await), [1]);
    }
}

#[tokio::test]
async fn ids_belong_to_their_actor() {
    let scratch = Scratch::holding(1).await;
    let ledger = scratch.open();
    assert_eq!(seqs(&ledger.append("another", notes(1..=1)).await.unwrap()), [2]);
    assert_eq!(ledger.reader().find(ACTOR, "n1").unwrap(), Some(Seq(1)));
    assert_eq!(ledger.reader().find("another", "n1").unwrap(), Some(Seq(2)));
}

#[tokio::test]
async fn a_partly_repeated_batch_appends_only_what_is_new() {
    let scratch = Scratch::holding(2).await;
    let ledger = scratch.open();
    let positions = append(&ledger, ["x", "n2", "y", "x", "n1"].map(note).into()).await;
    assert_eq!(seqs(&positions), [3, 2, 4, 3, 1]);
    let repeated: Vec<bool> = positions.iter().map(|position| position.repeated).collect();
    assert_eq!(repeated, [false, true, false, true, true]);
    assert_eq!(scratch.verified_entries(), 4);
}

#[tokio::test]
async fn a_long_batch_finds_its_repeats_wherever_they_lie_among_the_stored_ids() {
    let scratch = Scratch::new();
    let ledger = scratch.open();
    let mut stored = std::collections::HashSet::new();
    for numbers in [400..440, 100..140, 800..840, 380..401, 439..460, 400..440, 0..900] {
        let ids: Vec<String> = numbers.rev().map(|number| format!("{number:03}")).collect();
        let positions = append(&ledger, ids.iter().map(|id| note(id)).collect()).await;
        for (id, position) in ids.into_iter().zip(positions) {
            assert_eq!(position.repeated, !stored.insert(id), "{}", position.id);
        }
    }
    assert_eq!(scratch.verified_entries(), 900);
}

#[tokio::test]
async fn one_id_for_two_events_of_a_batch_is_a_conflict() {
    let scratch = Scratch::new();
    let batch = vec![note("k"), NewEvent { content: None, ..note("k") }];
    let refused = scratch.open().append(ACTOR, batch).await;
    assert!(matches!(refused, Err(AppendError::Conflict { index: 1, seq: None, .. })));
    assert_eq!(scratch.verified_entries(), 0);
}
