//! What a ledger takes on the disk.

use std::fs;
use std::os::unix::fs::MetadataExt;

use deedlog_chain::Seq;
use deedlog_store::{Detail, Ledger, NewEvent, Options};

use crate::support::*;

/// This crate's own source text.
fn sources() -> Vec<NewEvent> {
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap();
    let texts = files.filter_map(|file| fs::read(file.unwrap().path()).ok());
    texts.map(|text| NewEvent { id: None, content: Some(text.into()), ..note("") }).collect()
}

/// Enough for the compression to be chosen again, even after an unfinished sample.
fn flood() -> Vec<NewEvent> {
    let small =
        |number| NewEvent { id: None, content: Some(format!("{number:0900}").into()), ..note("") };
    (0..5_000).map(small).collect()
}

fn content_bytes(events: &[NewEvent]) -> usize {
    events.iter().flat_map(|event| &event.content).map(|content| content.len()).sum()
}

fn stored_bytes(scratch: &Scratch) -> usize {
    let is_data =
        |path: &std::path::Path| path.extension().is_some_and(|it| it == "sst" || it == "log");
    scratch.files().iter().filter(|(path, _)| is_data(path)).map(|(_, bytes)| bytes.len()).sum()
}

/// The bytes that source text adds to a ledger, as a share of its own.
async fn share_after(earlier: &[Vec<NewEvent>]) -> f64 {
    let texts: Vec<_> = std::iter::repeat_with(sources).take(100).flatten().collect();
    let mut stored = Vec::new();
    for texts in [&[][..], &texts] {
        let scratch = Scratch::new();
        let ledger = Ledger::open(&scratch.dir, Options::default()).unwrap();
        for batch in earlier.iter().map(Vec::as_slice).chain(texts.chunks(100)) {
            append(&ledger, batch.to_vec()).await;
        }
        let first = ledger.reader().head().0 + 1 - texts.len() as u64;
        drop(ledger);
        stored.push(stored_bytes(&scratch) as f64);

        let ledger = scratch.open();
        let read = ledger
            .reader()
            .scan(Seq(first), Detail::Content)
            .map(|stored| stored.unwrap().content.bytes().cloned());
        assert!(read.eq(texts.iter().map(|event| event.content.clone())));
    }
    (stored[1] - stored[0]) / content_bytes(&texts) as f64
}

/// LZ4 would leave over half of it, and a log all.
#[tokio::test]
async fn source_text_is_strongly_compressed_even_after_a_flood_of_small_events() {
    for earlier in [vec![], vec![flood(), flood()]] {
        let share = share_after(&earlier).await;
        assert!(share < 0.4, "{share}");
    }
}

#[tokio::test]
async fn an_open_ledger_reserves_no_room() {
    let scratch = Scratch::new();
    let ledger = scratch.open();
    append(&ledger, notes(1..=1)).await;
    let allocated: u64 =
        scratch.files().keys().map(|path| path.metadata().unwrap().blocks() * 512).sum();
    assert!(allocated < 1_000_000, "{allocated}");
}
