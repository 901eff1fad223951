use deedlog_chain::kinds::Erased;
use deedlog_chain::{Content, Seq, Trust, facts};
use deedlog_store::{Detail, Ledger, NewEvent};

use crate::support::*;

async fn record_erasure(ledger: &Ledger, seqs: &[u64]) -> Seq {
    let erased = Erased { seqs: seqs.iter().copied().map(Seq).collect() };
    let event = NewEvent {
        kind: Erased::KIND.into(),
        stream: Erased::STREAM.into(),
        facts: facts::encode(&erased).into(),
        ..NewEvent::default()
    };
    append(ledger, vec![event]).await[0].seq
}

#[tokio::test]
async fn erased_content_is_in_no_file_and_the_chain_verifies() {
    let scratch = Scratch::new();
    append(&scratch.open(), notes(1..=100)).await;
    // Opening moves the first hundred to a table file. The rest stay in the log.
    let ledger = scratch.open();
    append(&ledger, notes(101..=200)).await;
    let holding = |seq: u64| scratch.files_holding(&format!("<content of n{seq}>"));
    assert_eq!(holding(7)[0].extension().unwrap(), "sst");
    assert_eq!(holding(150)[0].extension().unwrap(), "log");

    for seqs in [&[7, 64, 65, 150][..], &[8]] {
        let by = record_erasure(&ledger, seqs).await;
        ledger.carry_out_erasures().unwrap();
        for &seq in seqs {
            assert!(holding(seq).is_empty(), "{seq} is in {:?}", holding(seq));
            let entry = ledger.reader().get(Seq(seq), Detail::Content).unwrap();
            assert_eq!(entry.content, Content::Erased { by });
        }
    }
    assert!(!holding(9).is_empty());
    let verified = scratch.verify(Trust::default()).unwrap();
    assert_eq!((verified.entries, verified.erased), (202, 5));
}

#[tokio::test]
async fn an_erasure_that_was_only_recorded_is_owed_after_a_restart() {
    let scratch = Scratch::holding(3).await;
    let by = record_erasure(&scratch.open(), &[2]).await;
    let ledger = scratch.open();
    assert_eq!(ledger.owed_erasures().unwrap(), [by]);
    ledger.carry_out_erasures().unwrap();
    assert_eq!(ledger.owed_erasures().unwrap(), []);
    assert!(scratch.files_holding("<content of n2>").is_empty());
}

#[tokio::test]
async fn repeating_an_erased_event_does_not_bring_it_back() {
    let scratch = Scratch::holding(3).await;
    let ledger = scratch.open();
    record_erasure(&ledger, &[2]).await;
    ledger.carry_out_erasures().unwrap();
    assert_eq!(seqs(&append(&ledger, notes(2..=2)).await), [2]);
    assert!(scratch.files_holding("<content of n2>").is_empty());
}

#[tokio::test]
async fn tables_that_are_rewritten_at_once_all_lose_their_content() {
    const TABLES: u64 = 14;
    let scratch = Scratch::new();
    // Each opening makes a table of what the last one appended.
    for table in 0..TABLES {
        append(&scratch.open(), notes(table * 100 + 1..=table * 100 + 100)).await;
    }
    let ledger = scratch.open();
    for offset in [7, 70] {
        let seqs: Vec<u64> = (0..TABLES).map(|table| table * 100 + offset).collect();
        record_erasure(&ledger, &seqs).await;
        ledger.carry_out_erasures().unwrap();
        for seq in seqs {
            assert!(scratch.files_holding(&format!("<content of n{seq}>")).is_empty(), "{seq}");
        }
    }
    assert_eq!(scratch.verify(Trust::default()).unwrap().erased, 2 * TABLES);
}
