//! A receipt proves one record, alone.

use base64::prelude::*;
use deedlog_chain::{NoteError, Receipt, ReceiptError, Seq};

use crate::history::{History, key};

#[test]
fn every_entry_has_a_receipt_that_survives_an_editor() {
    for size in [1, 2, 7, 8] {
        let history = History::of(size);
        for (entry, seq) in history.entries.iter().zip(1..) {
            let text = history.receipt(seq).to_string();
            for text in [text.replace('\n', "\r\n").trim_end(), &text.replace('\n', "  \n"), &text]
            {
                let receipt: Receipt = text.parse().unwrap();
                assert_eq!(receipt.check(key(1).verifier_key()), Ok(&entry.record));
                assert_eq!(receipt.hash(), entry.hash);
            }
        }
    }
}

#[test]
fn only_the_key_that_signed_its_checkpoint_accepts_it() {
    let other = key(2).verifier_key().clone();
    let refusal = ReceiptError::Checkpoint(NoteError::NotSignedBy(other.to_string()));
    assert_eq!(History::of(3).receipt(2).check(&other), Err(refusal));
}

#[test]
fn a_record_from_a_fork_is_not_included() {
    let mut fork = History::of(2);
    fork.note("rewritten");
    let honest = History::of(3).receipt(3).to_string();
    let forked = fork.receipt(3).to_string();
    let extra = |text: &str| text.lines().nth(1).unwrap().to_owned();
    let spliced: Receipt = honest.replace(&extra(&honest), &extra(&forked)).parse().unwrap();
    assert_eq!(spliced.check(key(1).verifier_key()), Err(ReceiptError::NotIncluded(Seq(3))));
}

#[test]
fn each_line_removed_repeated_or_altered_is_caught() {
    let text = History::of(7).receipt(3).to_string();
    let whole: Vec<String> = text.lines().map(str::to_owned).collect();
    let holds = |lines: &[String]| {
        let receipt = lines.join("\n").parse::<Receipt>();
        receipt.is_ok_and(|receipt| receipt.check(key(1).verifier_key()).is_ok())
    };
    assert!(holds(&whole));
    let with =
        |index: usize, line: String| [&whole[..index], &[line], &whole[index + 1..]].concat();
    for (index, line) in whole.iter().enumerate() {
        assert!(!holds(&[&whole[..index], &whole[index + 1..]].concat()), "without {line}");
        assert!(!holds(&with(index, format!("{line}0"))), "with more in {line}");
    }
    assert!(!holds(&with(3, format!("{0}\n{0}", whole[3]))));
    assert!(!holds(&with(3, whole[4].clone())));
    for index in ["index 1", "index 3", "index 02", "index +2"] {
        assert!(!holds(&with(2, index.into())), "{index}");
    }
    let extra = BASE64_STANDARD.decode(&whole[1]["extra ".len()..]).unwrap();
    for at in 0..extra.len() {
        let mut extra = extra.clone();
        extra[at] ^= 1;
        assert!(!holds(&with(1, format!("extra {}", BASE64_STANDARD.encode(extra)))), "byte {at}");
    }
}
