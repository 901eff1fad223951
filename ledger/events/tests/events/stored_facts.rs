//! A Rust field's name is its key in the stored MessagePack, so renaming one would leave stored
//! entries unreadable. `stored_facts.hex` pins each kind's bytes, with every field set.
//!
//! Its lines never change. A new kind, or a new field, gets a new line.

use deedlog_chain::{Seq, facts};
use deedlog_events::Event;

#[test]
fn stored_facts_decode_and_encode_to_the_same_bytes() {
    for line in include_str!("stored_facts.hex").lines() {
        let (kind, hex) = line.split_once(' ').unwrap();
        let stored = hex::decode(hex).unwrap();
        let encoded = facts::encode(&Event::decode(kind, &stored, Seq(100)));
        assert_eq!(facts::to_json(&encoded).ok(), facts::to_json(&stored).ok(), "{kind}");
        assert_eq!(encoded, stored, "{kind}");
    }
}

#[test]
fn a_custom_kind_is_told_from_a_built_in_one_that_does_not_decode() {
    assert!(matches!(Event::decode("custom.note", facts::EMPTY, Seq(1)), Event::Other));
    for kind in ["intent.decided", "memory.committed", "key.created"] {
        assert!(matches!(Event::decode(kind, facts::EMPTY, Seq(1)), Event::Unreadable), "{kind}");
    }
}
