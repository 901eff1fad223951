//! Facts keep their exact values, within stated limits.

use deedlog_chain::facts::{self, FactsError, MAX_BYTES, MAX_DEPTH};

fn round_trip(json: &str) -> String {
    facts::to_json(&facts::from_json(json).unwrap()).unwrap().to_string()
}

#[test]
fn numbers_and_key_order_survive_exactly() {
    let json = concat!(
        r#"{"z":18446744073709551615,"min":-9223372036854775808,"odd":9007199254740993,"#,
        r#""tenth":0.1,"whole":1.0,"tiny":5e-324,"a":[null,true,"é\u0000",{"b":[]}]}"#
    );
    assert_eq!(round_trip(json), json);
}

#[test]
fn stored_facts_are_shown_as_they_are_whatever_their_keys() {
    for key in ["$serde_json::private::Number", "$serde_json::private::RawValue"] {
        let stored = facts::encode(&std::collections::BTreeMap::from([(key, "1")]));
        assert_eq!(facts::to_json(&stored).unwrap().to_string(), format!(r#"{{"{key}":"1"}}"#));
    }
}

#[test]
fn a_number_that_does_not_fit_is_refused_not_rounded() {
    for number in ["18446744073709551616", "-9223372036854775809", "1e999"] {
        let refused = facts::from_json(&format!(r#"{{"n":{number}}}"#));
        assert_eq!(refused, Err(FactsError::NumberTooLarge(number.into())));
    }
}

#[test]
fn the_size_limit_is_exact() {
    // A map marker, a key of two bytes and a string header of three.
    let of_size = |size: usize| facts::from_json(&format!(r#"{{"k":"{}"}}"#, "x".repeat(size - 6)));
    assert_eq!(of_size(MAX_BYTES).unwrap().len(), MAX_BYTES);
    assert_eq!(of_size(MAX_BYTES + 1), Err(FactsError::TooLarge(MAX_BYTES + 1)));
}

#[test]
fn the_depth_limit_is_exact() {
    let json = |depth| format!(r#"{{"k":{}0{}}}"#, "[".repeat(depth - 1), "]".repeat(depth - 1));
    let packed = |depth| [&b"\x81\xa1k"[..], &vec![0x91; depth - 1], &[0]].concat();
    assert_eq!(facts::from_json(&json(MAX_DEPTH)), Ok(packed(MAX_DEPTH)));
    for depth in [MAX_DEPTH + 1, 10_000] {
        assert_eq!(facts::from_json(&json(depth)), Err(FactsError::TooDeep));
        assert_eq!(facts::check(&packed(depth)), Err(FactsError::TooDeep));
    }
}

#[test]
fn only_one_map_of_plain_values_with_unique_string_keys_is_facts() {
    let cases: [(&[u8], FactsError); 10] = [
        (b"", FactsError::Malformed),
        (b"\x90", FactsError::NotAMap),
        (b"\x81\x01\x01", FactsError::NotAMap),
        (b"\x80\x80", FactsError::Malformed),
        (b"\xdf\xff\xff\xff\xff", FactsError::Malformed),
        (b"\x81\xa1k\xa1\xff", FactsError::Malformed),
        (b"\x82\xa1k\x01\xd9\x01k\x02", FactsError::RepeatedKey("k".into())),
        (b"\x81\xa1k\xc4\x00", FactsError::ForbiddenType("bin")),
        (b"\x81\xa1k\xca\0\0\0\0", FactsError::ForbiddenType("float32")),
        (b"\x81\xa1k\xd4\0\0", FactsError::ForbiddenType("ext")),
    ];
    for (bytes, error) in cases {
        assert_eq!(facts::check(bytes), Err(error), "{bytes:x?}");
    }
    let repeated = facts::from_json(r#"{"a":{"k":1,"\u006b":2}}"#);
    assert_eq!(repeated, Err(FactsError::RepeatedKey("k".into())));
    assert_eq!(facts::from_json("[]"), Err(FactsError::NotAMap));
}

#[test]
fn sameness_ignores_key_order_and_integer_width_but_no_value() {
    let of = |json| facts::from_json(json).unwrap();
    assert!(facts::same(&of(r#"{"a":1,"b":2}"#), &of(r#"{"b":2,"a":1}"#)));
    assert!(facts::same(&of(r#"{"a":1}"#), b"\x81\xa1a\xd3\0\0\0\0\0\0\0\x01"));
    assert!(!facts::same(&of(r#"{"a":1}"#), &of(r#"{"a":1.0}"#)));
    assert!(!facts::same(&of(r#"{"a":9007199254740993}"#), &of(r#"{"a":9007199254740992}"#)));
    assert!(!facts::same(&of(r#"{"a":null}"#), &of(r#"{"a":[]}"#)));
    assert!(!facts::same(&of(r#"{"a":{}}"#), &of(r#"{"a":[]}"#)));
}

#[test]
fn keys_and_texts_must_be_utf8() {
    assert_eq!(facts::check(b"\x81\xa2\xc3\xa9\xa2\xc3\xa9"), Ok(()));
    assert_eq!(facts::check(b"\x81\xa1\xff\xa1a"), Err(FactsError::NotAMap));
    assert_eq!(facts::check(b"\x81\xa1a\xa1\xc3"), Err(FactsError::Malformed));
}
