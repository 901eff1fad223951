//! A verifier follows a change of signer only where the old key made it.

use deedlog_chain::kinds::SignerChanged;
use deedlog_chain::{SigningKey, Trust, Verifier, VerifierKey, facts};

use crate::history::{History, assert_fails, key, trusting};

#[test]
fn any_key_that_the_ledger_had_verifies_it() {
    let mut history = History::of(2);
    history.rotate(key(2));
    history.note("under the second key");
    history.rotate(key(3));
    for number in 1..=3 {
        assert_eq!(&history.verify(trusting(number)).unwrap().signer, key(3).verifier_key());
    }
    assert_fails(history.verify(trusting(4)), None, "or a successor");
}

#[test]
fn a_key_with_the_same_name_is_another_key() {
    let namesake = SigningKey::from_seed(key(1).verifier_key().origin(), [9; 32]).unwrap();
    let trust = Trust { key: Some(namesake.verifier_key().clone()), earlier: None };
    assert_fails(History::of(2).verify(trust), None, "or a successor");
}

#[test]
fn a_change_that_the_old_key_did_not_make_is_refused() {
    let honest = SignerChanged::new(&key(1), key(2).verifier_key());
    let for_another = SignerChanged::new(&key(1), key(3).verifier_key());
    let forgeries = [
        SignerChanged::new(&key(2), key(2).verifier_key()),
        SignerChanged { note: for_another.note, ..honest.clone() },
        SignerChanged { note: History::of(1).checkpoint().to_string(), ..honest.clone() },
        SignerChanged { origin: for_another.origin, ..honest },
    ];
    for facts in forgeries.iter().map(facts::encode).chain([facts::EMPTY.to_vec()]) {
        let mut history = History::of(1);
        history.push(SignerChanged::KIND, &facts, None);
        history.signer = key(2);
        assert_fails(history.verify(trusting(1)), Some(2), "did not sign that");
    }
}

#[test]
fn a_retired_key_signs_nothing_more() {
    let mut history = History::of(1);
    history.rotate(key(2));
    history.signer = key(1);
    assert_fails(history.verify(trusting(1)), None, "not signed by");
    history.rotate(key(3));
    assert_fails(history.verify(trusting(1)), Some(3), "did not sign that");
}

#[test]
fn handing_over_to_the_trusted_key_after_the_checkpoint_proves_nothing() {
    let mut history = History::of(1);
    let claim = history.claim();
    history.rotate(key(2));
    let mut verifier = Verifier::new(claim, trusting(2)).unwrap();
    let pushed = history.entries.iter().try_for_each(|entry| verifier.push(entry));
    assert_fails(pushed.and_then(|()| verifier.finish()), None, "or a successor");
}

#[test]
fn keys_survive_their_text_and_neither_half_reads_as_the_other() {
    let key = SigningKey::generate();
    let public = key.verifier_key();
    assert_eq!(format!("{}\n", key.secret()).parse::<SigningKey>().unwrap().verifier_key(), public);
    assert_eq!(&public.to_string().parse::<VerifierKey>().unwrap(), public);
    assert!(public.to_string().parse::<SigningKey>().is_err());
    let error = key.secret().parse::<VerifierKey>().unwrap_err().to_string();
    assert!(!error.contains(&key.secret()[key.secret().len() - 20..]), "{error}");
    assert_ne!(SigningKey::generate().verifier_key().origin(), public.origin());
}

#[test]
fn an_origin_cannot_hold_a_terminal_escape() {
    assert!(SigningKey::from_seed("example.org/\x1b[2J", [1; 32]).is_err());
}
