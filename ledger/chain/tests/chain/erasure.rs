//! Content may be absent only where a signed erasure names it, or the bundle says it is withheld.

use deedlog_chain::kinds::Erased;
use deedlog_chain::{Content, Seq, Verifier, facts};

use crate::history::{History, assert_fails, trusting, verify_lines};

#[test]
fn erased_entries_pass_and_are_counted() {
    let mut history = History::of(4);
    history.announce_erasure(&[1, 2, 4]);
    let root = history.checkpoint().root;
    assert_eq!(history.verify(trusting(1)).unwrap().erased, 0);
    [1, 2, 4].into_iter().for_each(|seq| history.mark_erased(seq, 5));
    let verified = history.verify(trusting(1)).unwrap();
    assert_eq!((verified.entries, verified.erased, verified.checkpoint.root), (5, 3, root));
}

#[test]
fn content_gone_with_no_mark_is_damage_even_where_an_erasure_names_it() {
    let mut history = History::of(3);
    history.announce_erasure(&[2]);
    history.entries[1].content = Content::Absent;
    assert_fails(history.verify(trusting(1)), Some(2), "content is missing");
}

#[test]
fn a_mark_must_cite_a_later_erasure_that_names_its_entry() {
    let mut whole = History::of(3);
    whole.announce_erasure(&[1, 5]);
    whole.note("after the erasure");
    let look_alike = Erased { seqs: [Seq(2)].into_iter().collect() };
    whole.push("custom.erased", &facts::encode(&look_alike), None);
    for (seq, by) in [(2, 4), (2, 3), (2, 2), (2, 0), (2, 6), (2, 7), (5, 4)] {
        let mut history = whole.clone();
        history.mark_erased(seq, by);
        assert_fails(history.verify(trusting(1)), Some(seq as u64), "no signed erasure");
    }
}

#[test]
fn an_erasure_that_no_checkpoint_covers_accounts_for_nothing() {
    let mut history = History::of(2);
    let claim = history.claim();
    history.announce_erasure(&[1]);
    history.mark_erased(1, 3);
    let failure = Verifier::new(claim, trusting(1)).unwrap().push(&history.entries[0]).unwrap_err();
    assert_eq!(failure.first_bad_seq, Some(Seq(1)));
}

#[test]
fn an_entry_with_no_commitment_takes_no_content_and_no_mark() {
    let mut history = History::of(1);
    history.push("custom.bare", facts::EMPTY, None);
    history.announce_erasure(&[2]);
    for content in [history.entries[0].content.clone(), Content::Erased { by: Seq(3) }] {
        history.entries[1].content = content;
        assert_fails(history.verify(trusting(1)), Some(2), "commits to no content");
    }
}

#[test]
fn rules_and_catalogs_cannot_be_erased() {
    for kind in ["rules.declared", "catalog.seen"] {
        let mut history = History::of(0);
        history.push(kind, facts::EMPTY, Some("{}"));
        history.announce_erasure(&[1]);
        history.mark_erased(1, 2);
        assert_fails(history.verify(trusting(1)), Some(1), "no signed erasure");
    }
}

fn withheld() -> History {
    let mut history = History::of(2);
    history.push("rules.declared", facts::EMPTY, Some("{}"));
    history.announce_erasure(&[1]);
    history.mark_erased(1, 4);
    history.content_withheld = true;
    history
}

#[test]
fn a_withheld_bundle_passes_with_only_its_rules_content() {
    let lines = withheld().lines();
    let has = |field| lines[1..].iter().map(|line| line.get(field).is_some()).collect::<Vec<_>>();
    assert_eq!(has("content"), [false, false, true, false]);
    assert_eq!(has("salt"), [false, false, true, false]);
    assert_eq!(verify_lines(&lines).unwrap().erased, 1);
}

#[test]
fn withholding_must_be_declared_and_spares_the_rules() {
    let mut undeclared = withheld().lines();
    undeclared[0]["content_withheld"] = false.into();
    assert_fails(verify_lines(&undeclared), Some(2), "content is missing");
    let mut without_rules = withheld();
    without_rules.entries[2].content = Content::Absent;
    assert_fails(without_rules.verify(trusting(1)), Some(3), "content is missing");
}
