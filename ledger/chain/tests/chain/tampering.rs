//! Whatever is altered in a bundle is caught, and the first bad entry is named.

use base64::prelude::*;
use deedlog_chain::{Body, Checkpoint, Fields, Hash, Record, Seq, Trust, facts};
use serde_json::{Value, json};

use crate::history::{History, assert_fails, key, trusting, verify_bytes, verify_lines};

fn flip_a_bit(base64: &Value) -> Value {
    let mut bytes = BASE64_STANDARD.decode(base64.as_str().unwrap()).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    BASE64_STANDARD.encode(bytes).into()
}

fn encode(record: &Record) -> Vec<u8> {
    let Record { id, kind, stream, actor, facts, commitment, .. } = record;
    let fields = Fields { id, kind, stream, actor, facts, commitment: *commitment };
    Body::new(fields).unwrap().place(record.seq, record.time_us).into()
}

#[test]
fn whole_bundles_of_every_small_size_pass() {
    for size in 0..=17 {
        let verified = History::of(size).verify(trusting(1)).unwrap();
        assert_eq!((verified.entries, verified.erased), (size, 0));
    }
}

#[test]
fn crlf_blank_lines_and_a_missing_last_newline_pass() {
    let text = String::from_utf8(History::of(3).bundle()).unwrap().replace('\n', "\r\n\r\n");
    assert_eq!(verify_bytes(text.trim_end().as_bytes(), trusting(1)).unwrap().entries, 3);
}

#[test]
fn each_field_of_a_line_altered_or_removed_is_caught() {
    let whole = History::of(5).lines();
    for seq in [1, 3, 5] {
        let alterations = [
            ("record", flip_a_bit(&whole[seq]["record"]), "hash does not follow"),
            ("record", json!("!"), "record is not base64"),
            ("hash", json!("0".repeat(64)), "hash does not follow"),
            ("hash", json!("00"), "not 64 hex digits"),
            ("salt", flip_a_bit(&whole[seq]["salt"]), "does not match the record's commitment"),
            ("salt", json!("AAAA"), "not 16 bytes"),
            ("content", flip_a_bit(&whole[seq]["content"]), "does not match the record's"),
            ("erased_by", json!(5), "salt with content, or erased_by"),
            ("remark", json!("approved"), "unknown field"),
        ];
        for (field, value, words) in alterations {
            let mut lines = whole.clone();
            lines[seq][field] = value;
            assert_fails(verify_lines(&lines), Some(seq as u64), words);
        }
        for field in ["record", "hash", "salt", "content"] {
            let mut lines = whole.clone();
            lines[seq].as_object_mut().unwrap().remove(field);
            assert_fails(verify_lines(&lines), Some(seq as u64), field);
        }
    }
}

#[test]
fn each_field_of_a_record_altered_is_caught() {
    let history = History::of(5);
    let alterations: [fn(&mut Record); 9] = [
        |record| record.seq = Seq(9),
        |record| record.time_us += 1,
        |record| record.id.push('x'),
        |record| record.kind.push('x'),
        |record| record.stream.clear(),
        |record| record.actor = "node".into(),
        |record| record.facts = facts::from_json(r#"{"n":2}"#).unwrap().into(),
        |record| record.commitment = Some(Hash::default()),
        |record| record.commitment = None,
    ];
    for seq in [1, 3, 5] {
        let original = &history.entries[seq - 1].record;
        assert_eq!(encode(original), original.bytes);
        let altered = alterations.iter().map(|alter| {
            let mut record = original.clone();
            alter(&mut record);
            encode(&record)
        });
        let version_2 = [&[0x99, 2], &original.bytes[2..]].concat();
        for record in altered.chain([version_2]) {
            let mut lines = history.lines();
            lines[seq]["record"] = BASE64_STANDARD.encode(record).into();
            assert_eq!(verify_lines(&lines).unwrap_err().first_bad_seq, Some(Seq(seq as u64)));
        }
    }
}

#[test]
fn a_record_altered_with_its_hash_breaks_the_next_link_or_the_root() {
    let history = History::of(5);
    for (seq, caught_at, words) in [(3, Some(4), "does not follow"), (5, None, "were rewritten")] {
        let record = encode(&Record { id: "x".into(), ..history.entries[seq - 1].record.clone() });
        let mut lines = history.lines();
        lines[seq]["hash"] = history.hash(seq as u64 - 1).link(&record).to_string().into();
        lines[seq]["record"] = BASE64_STANDARD.encode(record).into();
        assert_fails(verify_lines(&lines), caught_at, words);
    }
}

#[test]
fn each_field_of_the_header_altered_or_removed_is_caught() {
    let history = History::of(5);
    let note = history.checkpoint().to_string();
    let other_root = history.root(4);
    let alterations = [
        ("deedlog_bundle", json!(2), None, "does not say what the slice holds"),
        ("deedlog_bundle", json!(3), None, "of format 3"),
        ("origin", json!("example.org/other"), None, "origin is not the name"),
        ("verifier_key", json!(key(2).verifier_key()), None, "origin is not the name"),
        ("checkpoint", json!("text"), None, "not a signed note"),
        ("checkpoint", json!(note.replacen("ledger-1", "ledger-2", 1)), None, "not signed by"),
        ("checkpoint", json!(note.replace("\n5\n", "\n4\n")), None, "not signed by"),
        ("checkpoint", json!(note.replace("\n5\n", "\n6\n")), Some(6), "missing"),
        (
            "checkpoint",
            json!(note.replace(&history.root(5).to_base64(), &other_root.to_base64())),
            None,
            "not signed by",
        ),
        (
            "checkpoint",
            json!(Checkpoint::sign(&key(2), Seq(5), history.root(5)).to_string()),
            None,
            "not signed by",
        ),
        ("checkpoint", json!(History::of(4).checkpoint().to_string()), Some(5), "beyond"),
        ("content_withheld", json!(true), Some(1), "carries content"),
    ];
    for (field, value, seq, words) in alterations {
        let mut lines = history.lines();
        lines[0][field] = value;
        assert_fails(verify_lines(&lines), seq, words);
    }
    for field in ["deedlog_bundle", "origin", "verifier_key", "checkpoint"] {
        let mut lines = history.lines();
        lines[0].as_object_mut().unwrap().remove(field);
        assert_fails(verify_lines(&lines), None, field);
    }
}

#[test]
fn a_chain_cannot_be_moved_under_another_origin() {
    let history = History::of(3);
    let mut lines = history.lines();
    lines[0]["origin"] = key(2).verifier_key().origin().into();
    lines[0]["verifier_key"] = json!(key(2).verifier_key());
    lines[0]["checkpoint"] = Checkpoint::sign(&key(2), Seq(3), history.root(3)).to_string().into();
    assert_fails(verify_lines(&lines), Some(1), "does not follow");
}

#[test]
fn first_middle_last_or_all_entries_removed_are_missed() {
    for removed in [1..2, 3..4, 5..6, 4..6, 1..6] {
        let mut lines = History::of(5).lines();
        lines.drain(removed.clone());
        assert_fails(verify_lines(&lines), Some(removed.start as u64), "it is missing");
    }
    assert_fails(verify_bytes(b"", Trust::default()), None, "empty");
    assert_fails(verify_lines(&History::of(5).lines()[1..]), None, "not a bundle's header");
}

#[test]
fn swapped_repeated_and_added_entries_are_caught() {
    let whole = History::of(5).lines();
    let mut swapped = whole.clone();
    let mut repeated = whole.clone();
    let mut added = whole.clone();
    swapped.swap(2, 3);
    assert_fails(verify_lines(&swapped), Some(2), "entry 3 stands in its place");
    repeated.insert(3, whole[2].clone());
    assert_fails(verify_lines(&repeated), Some(3), "entry 2 stands in its place");
    added.push(History::of(6).lines().remove(6));
    assert_fails(verify_lines(&added), Some(6), "beyond the checkpoint");
}

#[test]
fn a_line_must_be_an_object() {
    let mut lines = History::of(2).lines();
    let line = lines[1].take();
    lines[1] = json!([line["record"], line["hash"], line["salt"], line["content"], null]);
    assert_fails(verify_lines(&lines), Some(1), "not a JSON object");
}

#[test]
fn a_file_cut_inside_a_line_names_that_entry() {
    let bundle = History::of(5).bundle();
    assert_fails(verify_bytes(&bundle[..bundle.len() - 9], trusting(1)), Some(5), "malformed");
}

#[test]
fn an_endless_line_is_refused_at_the_limit() {
    let input = std::io::BufReader::new(std::io::repeat(b'{'));
    let failure = deedlog_chain::bundle::Reader::new(input).unwrap_err();
    assert!(failure.problem.contains("over the limit"), "{failure}");
}

#[test]
fn time_may_stand_still_but_not_go_back() {
    let mut history = History::of(2);
    history.time_us -= 10;
    history.note("at the same time");
    history.verify(trusting(1)).unwrap();
    history.time_us -= 11;
    history.note("earlier");
    assert_fails(history.verify(trusting(1)), Some(4), "earlier than");
}
