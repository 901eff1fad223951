//! The index names every entry that has a text, few others, and none that was erased.

use std::fs;
use std::path::PathBuf;

use deedlog_chain::kinds::Erased;
use deedlog_chain::{Seq, SeqSet};
use deedlog_testkit::{Scratch, event, with_content};
use deedlog_text::{Matching, Query, TextIndex};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

/// Seeded words, in texts of these lengths.
async fn filled(seed: u64, lengths: impl Iterator<Item = usize>) -> (Scratch, Vec<String>) {
    let letters: Vec<char> = "abcdefghijklmnopqrstuvwxyz0123456789 é\"\n".chars().collect();
    let mut random = StdRng::seed_from_u64(seed);
    let texts: Vec<String> = lengths
        .map(|length| (0..length).map(|_| letters[random.random_range(0..letters.len())]).collect())
        .collect();
    let scratch = Scratch::default();
    for batch in texts.chunks(5000) {
        let note =
            |text| with_content(event("custom.note", "", &json!({})), &json!({ "text": text }));
        scratch.append("owner", &batch.iter().map(note).collect::<Vec<_>>()).await;
    }
    (scratch, texts)
}

fn candidates(index: &TextIndex, text: &str) -> SeqSet {
    index.candidates(&Query::new(&[text], Matching::Substring).unwrap()).unwrap()
}

fn part(text: &str, start: usize, length: usize) -> &str {
    &text[text.floor_char_boundary(start)..text.floor_char_boundary(start + length)]
}

fn files(scratch: &Scratch) -> Vec<(PathBuf, Vec<u8>)> {
    let paths =
        fs::read_dir(scratch.projections().join("text")).unwrap().map(|file| file.unwrap().path());
    let mut files: Vec<_> = paths.map(|path| (path.clone(), fs::read(path).unwrap())).collect();
    files.sort();
    files
}

async fn erase(scratch: &Scratch, index: &TextIndex, seqs: &[u64]) {
    let ranges: Vec<_> = seqs.iter().map(|seq| [seq, seq]).collect();
    scratch
        .append("owner", &[event(Erased::KIND, Erased::STREAM, &json!({ "seqs": ranges }))])
        .await;
    index.forget(&|_, _| ()).unwrap();
    scratch.ledger.carry_out_erasures().unwrap();
}

#[tokio::test]
async fn no_part_of_any_entry_is_missed_wherever_the_stretches_end() {
    let (scratch, texts) =
        filled(1, (0..300).map(|number| if number % 50 == 7 { 70_000 } else { 20 + number })).await;
    let index = TextIndex::new(scratch.ledger.clone());
    for (text, seq) in texts.iter().zip(1..) {
        for (start, length) in
            (0..text.len() - 10).step_by(293).zip([300, 2, 3, 5, 40].into_iter().cycle())
        {
            let wanted = part(text, start, length);
            assert!(
                wanted.trim().is_empty() || candidates(&index, wanted).contains(Seq(seq)),
                "{wanted:?} in entry {seq}"
            );
        }
    }
    assert!(candidates(&index, "a text that is not there").count() < 100);
}

#[tokio::test]
async fn a_segment_finds_forgets_and_is_made_again_when_damaged() {
    // Each is several stretches.
    let (scratch, texts) =
        filled(2, std::iter::repeat_n(100_000, 1).chain(std::iter::repeat_n(5, 3))).await;
    let more =
        vec![
            with_content(event("custom.note", "", &json!({})), &json!(texts[0].replace('a', "b")));
            100
        ];
    for _ in 0..6 {
        scratch.append("owner", &more).await;
    }
    let index = TextIndex::new(scratch.ledger.clone());
    let wanted = part(&texts[0], 50_000, 250);
    assert!(candidates(&index, wanted).contains(Seq(1)) && candidates(&index, wanted).count() < 10);
    let (segment, mut bytes) = files(&scratch).remove(0);
    assert!(segment.ends_with("000000.segment"));

    bytes[40_000..].fill(0);
    fs::write(&segment, bytes).unwrap();
    for _ in 0..2 {
        assert!(candidates(&index, wanted).contains(Seq(1)));
    }
    assert!(candidates(&index, wanted).count() < 10);

    erase(&scratch, &index, &[1]).await;
    for index in [index, TextIndex::new(scratch.ledger.clone())] {
        assert!(!candidates(&index, wanted).contains(Seq(1)));
        assert!(candidates(&index, &wanted.replace('a', "b")).count() >= 600);
    }
}

#[tokio::test]
async fn an_erased_entry_leaves_no_bit_behind() {
    let mut kept = Vec::new();
    for secret in ["the first secret", "SECRET THE FIRST"] {
        let scratch = Scratch::default();
        let note = |text: &str| with_content(event("custom.note", "", &json!({})), &json!(text));
        scratch.append("owner", &[vec![note(secret)], vec![note(""); 500]].concat()).await;
        let index = TextIndex::new(scratch.ledger.clone());
        assert!(candidates(&index, secret).contains(Seq(1)));
        erase(&scratch, &index, &[1]).await;
        // After the hash, and before the checksum, of the first stretch.
        kept.push(files(&scratch)[0].1[32..8240].to_vec());
    }
    assert!(kept[0] == kept[1]);
}

#[tokio::test]
async fn an_index_that_is_cut_short_or_of_another_ledger_misses_nothing() {
    let (scratch, texts) = filled(3, std::iter::repeat_n(200, 1000)).await;
    let (other, _) = filled(4, std::iter::repeat_n(200, 1000)).await;
    for scratch in [&scratch, &other] {
        candidates(&TextIndex::new(scratch.ledger.clone()), "any");
    }
    let (path, own) = files(&scratch).remove(0);
    for bytes in [&own[..own.len() - 5000], &files(&other)[0].1, b""] {
        fs::write(&path, bytes).unwrap();
        let index = TextIndex::new(scratch.ledger.clone());
        for seq in [1, 500, 900] {
            let found = candidates(&index, part(&texts[seq - 1], 0, 30));
            assert!(found.contains(Seq(seq as u64)) && found.count() < 300);
        }
        assert!(fs::read(&path).unwrap() == own);
    }
}
