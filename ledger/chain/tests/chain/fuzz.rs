//! Mutated input never panics a parser, and never passes as anything but the original.
//! `DEEDLOG_FUZZ_ROUNDS` makes a run longer.

use deedlog_chain::{Checkpoint, Part, Receipt, Record, bundle, facts};
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use crate::cosignatures::cosign;
use crate::history::{History, key, trusting, verify_bytes};

/// Separators of the text formats, and MessagePack's markers of long values.
const TELLING_BYTES: &[u8] = b"\n\r \"{}+=09\x00\x81\x91\xc0\xc1\xc6\xcb\xcf\xd3\xdb\xdd\xdf\xff";

/// Hands mutants of `original` to `accepts`, which must refuse some.
fn fuzz(original: &[u8], mut accepts: impl FnMut(&[u8]) -> bool) {
    assert!(accepts(original));
    let rounds = std::env::var("DEEDLOG_FUZZ_ROUNDS").map_or(2000, |text| text.parse().unwrap());
    let mut random = StdRng::seed_from_u64(6962);
    let refused = (0..rounds).filter(|_| {
        let mut bytes = original.to_vec();
        (0..random.random_range(1..=3)).for_each(|_| mutate(&mut bytes, &mut random));
        !accepts(&bytes)
    });
    assert!(refused.count() > rounds / 2);
}

fn mutate(bytes: &mut Vec<u8>, random: &mut StdRng) {
    if bytes.is_empty() {
        return;
    }
    let at = random.random_range(0..bytes.len());
    let span = at..bytes.len().min(at + random.random_range(1..48));
    let telling = TELLING_BYTES[random.random_range(0..TELLING_BYTES.len())];
    match random.random_range(0..6) {
        0 => bytes[at] ^= 1 << random.random_range(0..8),
        1 => bytes[at] = telling,
        2 => bytes.insert(at, telling),
        3 => drop(bytes.drain(span)),
        4 => drop(bytes.splice(at..at, bytes[span].to_vec())),
        _ => bytes.truncate(at),
    }
}

#[test]
fn a_mutated_bundle_passes_only_with_the_same_entries() {
    let mut history = History::of(2);
    history.announce_erasure(&[1]);
    history.mark_erased(1, 3);
    history.rotate(key(2));
    let trust = trusting(1);
    fuzz(&history.bundle(), |bytes| {
        let passed = verify_bytes(bytes, trust.clone()).is_ok();
        if passed {
            let entries: Result<Vec<Part>, _> = bundle::Reader::new(bytes).unwrap().1.collect();
            assert_eq!(
                entries.unwrap(),
                Vec::from_iter(history.entries.iter().cloned().map(Part::Entry))
            );
        }
        passed
    });
}

#[test]
fn a_mutated_note_passes_only_with_the_same_claim() {
    let original = History::of(5).checkpoint();
    let signer = key(1);
    let (witness, line) = cosign(7, &original, 10);
    fuzz(format!("{original}{line}").as_bytes(), |bytes| {
        let Ok(note) = String::from_utf8_lossy(bytes).parse::<Checkpoint>() else { return false };
        let signed = note.check(signer.verifier_key());
        let cosigned = note.check_cosigned(&witness);
        if signed.is_ok() || cosigned.is_ok() {
            assert_eq!(note.origin, original.origin);
            assert_eq!((note.size, note.root), (original.size, original.root));
            assert_eq!(cosigned.unwrap_or(10), 10);
        }
        signed.is_ok()
    });
}

#[test]
fn a_mutated_receipt_passes_only_with_the_same_record() {
    let history = History::of(7);
    let signer = key(1);
    fuzz(history.receipt(3).to_string().as_bytes(), |bytes| {
        let Ok(receipt) = String::from_utf8_lossy(bytes).parse::<Receipt>() else { return false };
        let record = receipt.check(signer.verifier_key());
        record.inspect(|record| assert_eq!(**record, history.entries[2].record)).is_ok()
    });
}

#[test]
fn a_mutated_record_that_decodes_has_readable_facts() {
    let json = r#"{"a":[1,-2,300,70000,5000000000,0.5,null,true],"b":{"c":"text","d":{}}}"#;
    let mut history = History::of(0);
    history.push("custom.note", &facts::from_json(json).unwrap(), Some("text"));
    fuzz(&history.entries[0].record.bytes, |bytes| {
        let record = Record::decode(bytes.to_vec().into());
        record.inspect(|record| assert!(facts::to_json(&record.facts).unwrap().is_object())).is_ok()
    });
    fuzz(json.as_bytes(), |bytes| {
        let encoded = facts::from_json(&String::from_utf8_lossy(bytes));
        encoded.inspect(|bytes| assert!(facts::to_json(bytes).unwrap().is_object())).is_ok()
    });
}
