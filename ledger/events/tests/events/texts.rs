//! Texts as a person is shown them.

use deedlog_events::{spell_out, without_middle};

#[test]
fn what_is_invisible_or_reorders_is_spelled_as_json_spells_it() {
    let hidden = "\0\u{1b}\u{7f}\u{9b}\u{ad}\u{34f}\u{61c}\u{115f}\u{180e}\u{200b}\u{200d}\u{200f}\u{2028}\
        \u{202e}\u{2060}\u{2066}\u{3164}\u{fe00}\u{fe0f}\u{feff}\u{fff9}\u{e0001}\u{e0041}\u{e007f}\u{e0100}";
    for char in hidden.chars() {
        let text = format!("a{char}b");
        let spelled = spell_out(&text, &[]);
        assert!(spelled.bytes().all(|byte| byte.is_ascii_graphic()), "{spelled:?}");
        assert_eq!(serde_json::from_str::<String>(&format!("\"{spelled}\"")).unwrap(), text);
    }
    assert_eq!(spell_out("é\t\n", &['\t']), "é\t\\n");
}

#[test]
fn emoji_and_joined_letters_stay_but_carry_nothing_more() {
    for text in ["👨‍👩‍👧", "❤️", "👍🏽", "1️⃣", "می\u{200c}خواهم", "naïve 日本語"]
    {
        assert_eq!(spell_out(text, &[]), text);
    }
    assert_eq!(spell_out("❤\u{fe0f}\u{fe0f}\u{e0100}", &[]), "❤\u{fe0f}\\ufe0f\\udb40\\udd00");
}

#[test]
fn a_long_text_keeps_both_its_ends() {
    assert_eq!(without_middle("/déep/folder/é.txt", 12), "/déep/…/é.txt");
    assert_eq!(without_middle("éééé", 4), "éééé");
}
