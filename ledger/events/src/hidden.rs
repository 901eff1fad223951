//! Spells out the characters that could hide text from a reader, reorder it, or steer a terminal.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Emoji, and words of some scripts, are written with invisible characters. There they show.
static VISIBLE_OR_HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
    let emoji = r"\p{Extended_Pictographic}[\p{Emoji_Modifier}\x{FE0F}]?";
    let keycap = r"[0-9#*]\x{FE0F}\x{20E3}";
    let joined = r"[\x{0620}-\x{065F}\x{066E}-\x{06D3}\x{0900}-\x{0DFF}][\x{200C}\x{200D}]";
    let hidden = r"[\p{Cc}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\x{FFF9}-\x{FFFB}]";
    let pattern = format!(r"{emoji}(?:\x{{200D}}{emoji})*|{keycap}|{joined}|({hidden})");
    Regex::new(&pattern).expect("it is a valid pattern")
});

/// All but those that are `kept`. The spellings are JSON's, so within its strings they mean the same.
pub fn spell_out(text: &str, kept: &[char]) -> String {
    if text.chars().all(|char| matches!(char, ' '..='~') || kept.contains(&char)) {
        return text.to_owned();
    }
    let spelled = |found: &Captures<'_>| match found.get(1).map(|hidden| hidden.as_str()) {
        Some(hidden) if hidden.starts_with(kept) => hidden.to_owned(),
        Some("\n") => "\\n".to_owned(),
        Some(hidden) => hidden.encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect(),
        None => found[0].to_owned(),
    };
    VISIBLE_OR_HIDDEN.replace_all(text, spelled).into_owned()
}
