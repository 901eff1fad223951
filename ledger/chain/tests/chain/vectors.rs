//! The worked example of `docs/format.md`. Its values were computed apart from this crate, with
//! Python's blake3, msgpack and cryptography. A change here is a change of format.

use deedlog_chain::tree::{self, Frontier};
use deedlog_chain::{Body, Checkpoint, Fields, Hash, Receipt, Seq, SigningKey, WitnessKey, facts};

const ORIGIN: &str = "example.org/ledger";
const KEY: &str = "example.org/ledger+c186e258+AYqI4910CfGV/VLbLTy6XXLKZwm/HZQSG/N0iAG0D29c";
const HASH_0: &str = "b8427b1473467cc99233f50519dd3d1e513725f049b2bd59f5e65746922826bd";
const COMMITMENT: &str = "cd181512814ec54828af328f9caa04e809416138bdaf39f91c75055a83fd7640";
const RECORD_FRONT: &str =
    "990101cf00060a24181e4000a161ab637573746f6d2e6e6f7465a56e6f746573a56f776e657281a16e01c420";
const HASH_1: &str = "c946cbb625a6cb8c319ef172147984b41893a448bb22322ec852b81ae18900c0";
const NOTE: &str = "example.org/ledger
1
XLlHG+cuP5kK8pXNM2JXPjeHbR3PEJV15HNX4SLqEBk=

— example.org/ledger wYbiWIr4o7TTvO3B9y9QiVLaf0zyI+R39/uRAV+ng1bl9GlDlCBoVnLe5bQLcc1ttnuPLIEuk37Atwnhm+8FZuuzrwE=
";
const RECEIPT_FRONT: &str = "c2sp.org/tlog-proof@v1
extra uEJ7FHNGfMmSM/UFGd09HlE3JfBJsr1Z9eZXRpIoJr2ZAQHPAAYKJBgeQAChYatjdXN0b20ubm90ZaVub3Rlc6Vvd25lcoGhbgHEIM0YFRKBTsVIKK8yj5yqBOgJQWE4va85+Rx1BVqD/XZA
index 0

";
const WITNESS: &str = "example.org/witness+6854d48e+BP0XJDhaoMdbZPt4zWAvodmR/ev3axPFjtcC6sg16fYY";
const COSIGNATURE: &str = "— example.org/witness aFTUjgAAAABlU/EBxbAlZMlMJsPn9fAzCdljPeV0c9YDDqKIOIfj6oMN/sG3JwynDE/8E5wqb8Rn4aBYYdHSmAIAFrgQDejVjs5UAg==\n";

#[test]
fn the_worked_example_is_reproduced_byte_for_byte() {
    let key = SigningKey::from_seed(ORIGIN, [1; 32]).unwrap();
    assert_eq!(key.verifier_key().to_string(), KEY);
    let genesis = Hash::genesis(ORIGIN);
    assert_eq!(genesis.to_string(), HASH_0);

    let fields = Fields {
        id: "a",
        kind: "custom.note",
        stream: "notes",
        actor: "owner",
        facts: &facts::from_json(r#"{"n":1}"#).unwrap(),
        commitment: Some(Hash::commitment(&[7; 16], br#"{"text":"hello"}"#)),
    };
    let record = Body::new(fields).unwrap().place(Seq(1), 1_700_000_000_000_000);
    assert_eq!(hex::encode(&record), format!("{RECORD_FRONT}{COMMITMENT}"));
    let hash = genesis.link(&record);
    assert_eq!(hash.to_string(), HASH_1);

    let checkpoint = Checkpoint::sign(&key, Seq(1), tree::leaf(&hash));
    assert_eq!(checkpoint.to_string(), NOTE);
    let receipt = Receipt::new(genesis, record, Vec::new(), checkpoint).unwrap();
    assert_eq!(receipt.to_string(), format!("{RECEIPT_FRONT}{NOTE}"));
}

#[test]
fn the_worked_cosignature_verifies() {
    let checkpoint: Checkpoint = format!("{NOTE}{COSIGNATURE}").parse().unwrap();
    let witness: WitnessKey = WITNESS.parse().unwrap();
    assert_eq!(checkpoint.check_cosigned(&witness), Ok(1_700_000_001));
    assert_eq!(witness.to_string(), WITNESS);
}

#[test]
fn the_empty_tree_has_the_hash_of_no_bytes() {
    let root = Frontier::default().root();
    assert_eq!(root.to_base64(), "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=");
}
