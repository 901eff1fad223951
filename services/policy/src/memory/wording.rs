//! What does not make a text another one.

use std::sync::LazyLock;

use regex::Regex;
use unicode_normalization::UnicodeNormalization;

static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\p{Default_Ignorable_Code_Point}"));
/// Scripts that are written without spaces have no need of those, or of a pause.
static PAUSE_IN_UNSPACED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"[\s.,;:!"]*([\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}ー])[\s.,;:!"]*"#)
});
/// Within a word, or alone, a sign may be part of a name, a number or a command.
static AROUND_WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"^["'¡]*(.*[^"'.,;:!])["'.,;:!]*$"#));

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

/// Equal for texts that differ only in case, spacing, Unicode forms, and the punctuation around words.
pub fn plain(text: &str) -> String {
    let text = usual_forms(text).to_lowercase().replace(" ?", "?");
    let text = PAUSE_IN_UNSPACED.replace_all(&text, "$1");
    let mut words: Vec<_> =
        text.split_whitespace().map(|word| AROUND_WORD.replace(word, "$1")).collect();
    words.retain(|word| !["\"", ",", ";", ":", "!"].contains(&&**word));
    words.join(" ").trim_end_matches([' ', '.']).to_owned()
}
