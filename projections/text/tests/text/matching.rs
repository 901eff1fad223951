//! Which texts count as the same, and where a word ends.

use deedlog_text::{Matching, Query};
use serde_json::{Value, json};

fn find(text: &str, matching: Matching, response: &Value) -> Option<String> {
    let content = json!({ "response": response }).to_string();
    let hit =
        Query::new(&[text], matching).unwrap().find("tool.completed", content.as_bytes(), &[])?;
    assert_eq!(hit.place, "response");
    Some(hit.snippet)
}

#[test]
fn case_unicode_forms_spacing_and_invisible_characters_make_no_difference() {
    let same = [
        ("Müller", "MU\u{308}LLER"),
        ("straße", "STRASSE"),
        ("οδυσσευς", "ΟΔΥΣΣΕΥΣ"),
        ("Γιώργος Παπάς", "ΓΙΩΡΓΟΣ ΠΑΠΑΣ"),
        ("istanbul", "İSTANBUL"),
        ("file 12", "ﬁle １２"),
        ("ｶﾞｲﾄﾞ", "ガイド"),
        ("한글", "\u{1112}\u{1161}\u{11ab}\u{1100}\u{1173}\u{11af}"),
        ("o'brien", "O’Brien"),
        ("test customer", "Test\r\n\t Customer"),
        ("test customer", "Test\u{a0}Cus\u{ad}to\u{200b}mer"),
        ("555-0100", "555\u{2011}0100"),
    ];
    for (one, other) in same {
        for (text, stored) in [(one, other), (other, one)] {
            assert!(
                find(text, Matching::WholeWords, &json!(format!("({stored})"))).is_some(),
                "{text} in {stored}"
            );
        }
    }
    assert_eq!(find("cafe", Matching::Substring, &json!("café")), None);
}

#[test]
fn a_text_is_found_at_every_level_of_escapes() {
    let text = "Zoë \"Z\" C:\\new/😀";
    let mut stored = format!("to\n{text}");
    for _ in 0..5 {
        assert!(find(text, Matching::WholeWords, &json!(stored)).is_some(), "{stored}");
        stored = json!({ "inner": stored })
            .to_string()
            .replace('ë', "\\u00eb")
            .replace('😀', "\\ud83d\\ude00")
            .replace('/', "\\/");
    }
    for text in ["a@b.org", "a%40b.org"] {
        assert!(
            find(text, Matching::WholeWords, &json!("https://x/?to=a%40b.org")).is_some(),
            "{text}"
        );
    }
    let spellings = [
        "?q=J%C3%BCrgen+M%C3%BCller&n=1",
        "J&uuml;rgen&nbsp;M&#252;ller",
        r"'J\xfcrgen M\xfcller'",
        r"b'J\xc3\xbcrgen M\xc3\xbcller'",
        r"J\303\274rgen M\303\274ller",
        "\x1b[1mJürgen\x1b[m\x1b[K Müller\x1b[0m",
        r"\u001b[32mJürgen Müller",
    ];
    for stored in spellings {
        assert!(find("Jürgen Müller", Matching::WholeWords, &json!(stored)).is_some(), "{stored}");
    }
    assert_eq!(find("nice", Matching::Substring, &json!("thin\nice")), None);
    assert!(find("4411", Matching::WholeWords, &json!({ "id": 4411 })).is_some());
}

#[test]
fn whole_words_spare_other_people() {
    let cases = [
        ("ann", "Annual", false),
        ("ann", "Joann", false),
        ("ann", "ann_2027.csv", true),
        ("ann", "Ann's", true),
        ("ann@example.org", "jo.ann@example.org", false),
        ("ann@example.org", "ann@example.org.uk", false),
        ("ann@example.org", "Write to <ann@example.org>.", true),
        ("ann@example.org", "to ann@example.org. Then", true),
        ("4411", "44110", false),
        ("4411", "9f1c2a7e-03bd-4411-a2c4-0123456789ab", false),
        ("4411", "0.4411", false),
        ("4411", "order-4411.pdf", true),
        ("ann@example.org", "o'ann@example.org", false),
        ("ann@example.org", "b'ann@example.org'", true),
        ("4411", "12,4411,7", true),
        ("+1 555 0100", "tel+1 555 0100", true),
        ("a a", "aa a a", true),
        ("राम", "रामू", false),
        ("山田", "お客様の山田さん", true),
        ("김민수", "김민수님께", true),
    ];
    for (text, stored, matches) in cases {
        assert_eq!(
            find(text, Matching::WholeWords, &json!(stored)).is_some(),
            matches,
            "{text} in {stored}"
        );
        assert!(find(text, Matching::Substring, &json!(stored)).is_some(), "{text} in {stored}");
    }
}

#[test]
fn a_snippet_shows_the_text_as_it_was_written_however_far_in_it_is() {
    for before in ["", "ÄÖ\u{308}ﬃ   \n\n", "ﬃ\u{200b}İ", "漢"] {
        let stored = format!("{} Zoë MÜLLER {}", before.repeat(3000), "x".repeat(3000));
        let snippet = find("müller", Matching::Substring, &json!(stored)).unwrap();
        assert!(snippet.contains("Zoë MÜLLER") && snippet.len() < 200, "{snippet}");
    }
}

#[test]
fn any_content_is_searched_but_keys_and_digests_are_not() {
    let query = Query::new(&["abc"], Matching::Substring).unwrap();
    let deep = format!("{}\"\\u0061bc\"{}", "[".repeat(500), "]".repeat(500));
    let cases: [(&str, &[u8], bool); 8] = [
        ("custom.note", b"\xff\x00 abc", true),
        ("custom.note", br#"{"salt":"abc"}"#, true),
        ("custom.note", deep.as_bytes(), true),
        ("custom.note", br#"{"half":"\ud83d abc"}"#, true),
        ("intent.decided", br#"{"more":"abc","more":1}"#, true),
        ("intent.decided", br#"{"abc@x":1}"#, true),
        ("intent.decided", br#"{"salt":"abc0123456789abc0123456789abc012"}"#, false),
        ("intent.decided", br#"{"fingerprint":"abc@example.org"}"#, true),
    ];
    for (kind, content, matches) in cases {
        assert_eq!(query.is_in_content(kind, content, &[]), matches, "{}", content.escape_ascii());
    }
}

#[test]
fn a_blank_text_would_match_everything_and_is_refused() {
    for text in ["", " \n", "\u{200b}"] {
        assert!(Query::new(&["ann", text], Matching::Substring).is_err());
    }
}
