//! What does not make a text another one.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\p{Default_Ignorable_Code_Point}"));
static SPACED_SIGN: LazyLock<Regex> = LazyLock::new(|| pattern(r"(\pL) ?(?:([,;:]) ?\b|([!?])$)"));
/// After a word. Alone, or after another sign, it may be part of a command.
static LAST_STOP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"([\w)\]"'`%#+])\.+("?)$|((?:^| )[^ :]*\w)!+$"#));
/// `-d` is not `-D`, and a megabit is no megabyte.
static KEEPS_CASE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^-\pL|^\d*[kKMGT][bB]\b"));

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// With each character in its usual form, and with plain quotes, dashes and stops.
pub(super) fn usual_forms(text: &str) -> String {
    let mut usual = String::with_capacity(text.len());
    for char in INVISIBLE.replace_all(text, "").chars() {
        match char {
            '‘' | '’' | '‚' | '‛' | '′' | 'ʼ' | '´' => usual.push('\''),
            '“' | '”' | '„' | '«' | '»' | '「' | '」' | '『' | '』' => usual.push('"'),
            '‐'..='―' | '−' => usual.push('-'),
            '。' | '｡' | '।' | '۔' | '։' | '።' => usual.push('.'),
            '、' | '､' | '،' => usual.push(','),
            '؟' => usual.push('?'),
            // 10² is not 102.
            _ if char.is_numeric() && !('０'..='９').contains(&char) => usual.push(char),
            _ => usual.extend(char.nfkd()),
        }
    }
    usual.nfc().collect()
}

/// Equal for texts that differ only in case, spacing, Unicode forms, and a last stop. A comma can turn a meaning round, and counts.
pub fn plain(text: &str) -> String {
    let text = usual_forms(text);
    let words = text.split_whitespace();
    let words: Vec<String> = words
        .map(|word| if KEEPS_CASE.is_match(word) { word.to_owned() } else { word.to_lowercase() })
        .collect();
    let text = words.join(" ");
    let text = SPACED_SIGN.replace_all(&text, "$1$2$3");
    LAST_STOP.replace(&text, "$1$2$3").into_owned()
}
