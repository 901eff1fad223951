//! A checkpoint carries only cosignatures that verify.

use base64::prelude::*;
use deedlog_chain::{Checkpoint, NoteError, WitnessKey};
use ed25519_dalek::Signer;

use crate::history::{History, key};

/// A witness's key, and its signature line over `checkpoint` at `time`.
pub(crate) fn cosign(number: u8, checkpoint: &Checkpoint, time: u64) -> (WitnessKey, String) {
    let name = "example.org/witness";
    let secret = ed25519_dalek::SigningKey::from([number; 32]);
    let public = [&[4][..], secret.verifying_key().as_bytes()].concat();
    let id = signed_note::key_id(name, &public);
    let Checkpoint { origin, size, root, .. } = checkpoint;
    let message = format!("cosignature/v1\ntime {time}\n{origin}\n{size}\n{}\n", root.to_base64());
    let signature = secret.sign(message.as_bytes()).to_bytes();
    let signature = [&id.to_be_bytes()[..], &time.to_be_bytes(), &signature].concat();
    let key = format!("{name}+{id:08x}+{}", BASE64_STANDARD.encode(public));
    (key.parse().unwrap(), format!("— {name} {}\n", BASE64_STANDARD.encode(signature)))
}

#[test]
fn cosignatures_of_several_witnesses_stand_beside_the_ledgers_own() {
    let mut checkpoint = History::of(3).checkpoint();
    let (first, line_1) = cosign(7, &checkpoint, 10);
    let (second, line_2) = cosign(8, &checkpoint, 20);
    let both = format!("{line_1}{line_2}");
    checkpoint.add_cosignature(&second, &both).unwrap();
    assert_eq!(checkpoint.check_cosigned(&first), Err(NoteError::NotCosignedBy(first.to_string())));
    checkpoint.add_cosignature(&first, &both).unwrap();

    let checkpoint: Checkpoint = checkpoint.to_string().parse().unwrap();
    assert_eq!(checkpoint.check_cosigned(&first), Ok(10));
    assert_eq!(checkpoint.check_cosigned(&second), Ok(20));
    assert_eq!(checkpoint.check(key(1).verifier_key()), Ok(()));
}

#[test]
fn a_witness_keeps_one_line() {
    let plain = History::of(3).checkpoint();
    let (witness, older) = cosign(7, &plain, 10);
    let (_, newer) = cosign(7, &plain, 20);
    let mut checkpoint = plain.clone();
    checkpoint.add_cosignature(&witness, &older).unwrap();
    checkpoint.add_cosignature(&witness, &newer).unwrap();
    assert_eq!(checkpoint.to_string(), format!("{plain}{newer}"));
}

#[test]
fn a_cosignature_of_something_else_is_neither_added_nor_believed() {
    let plain = History::of(3).checkpoint();
    let (witness, line) = cosign(7, &plain, 10);
    let (front, encoded) = line.trim_end().rsplit_once(' ').unwrap();
    let mut backdated = BASE64_STANDARD.decode(encoded).unwrap();
    backdated[11] -= 1;
    for line in [
        cosign(7, &History::of(2).checkpoint(), 10).1,
        cosign(8, &plain, 10).1,
        cosign(7, &plain, 1 << 63).1,
        format!("{front} {}\n", BASE64_STANDARD.encode(&backdated)),
        format!("{front} {}\n", BASE64_STANDARD.encode(&backdated[..8])),
    ] {
        let mut checkpoint = plain.clone();
        assert!(checkpoint.add_cosignature(&witness, &line).is_err(), "{line}");
        assert_eq!(checkpoint, plain);
        let pasted: Checkpoint = format!("{plain}{line}").parse().unwrap();
        assert!(pasted.check_cosigned(&witness).is_err(), "{line}");
    }
}

#[test]
fn a_bad_witness_key_is_refused_with_the_cause() {
    let (witness, _) = cosign(7, &History::of(0).checkpoint(), 10);
    assert_eq!(serde_json::from_value::<WitnessKey>(serde_json::json!(witness)).unwrap(), witness);
    for (text, words) in [
        (key(1).verifier_key().to_string(), "type is not 4"),
        (witness.to_string().replace("witness", "other"), "id does not match"),
        (witness.to_string().replace("witness", "a witness"), "holds a space"),
        ("name+00000000+BAAA".into(), "not Ed25519"),
        ("name".into(), "three parts"),
    ] {
        let error = text.parse::<WitnessKey>().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}
