//! One spelling for all that a reader takes for the same text.

use unicode_normalization::UnicodeNormalization;

/// In lower case and NFKC, without invisible characters, and with one space for any run of white space.
pub(crate) fn fold(text: &str) -> String {
    let mut folded = Vec::with_capacity(text.len());
    let mut rest = text;
    while !rest.is_ascii() {
        let first = rest.bytes().position(|byte| !byte.is_ascii()).unwrap_or_default();
        let length = rest[first..].bytes().take_while(|byte| !byte.is_ascii()).count();
        // The letter before it may take an accent.
        let start = first.saturating_sub(1);
        folded.extend(&rest.as_bytes()[..start]);
        folded.extend(fold_unicode(&rest[start..first + length]).as_bytes());
        rest = &rest[first + length..];
    }
    folded.extend(rest.as_bytes());

    for byte in &mut folded {
        *byte = if matches!(byte, b'\t'..=b'\r') { b' ' } else { byte.to_ascii_lowercase() };
    }
    folded.dedup_by(|byte, before| *byte == b' ' && *before == b' ');
    String::from_utf8(folded).expect("only ASCII was changed")
}

fn fold_unicode(text: &str) -> String {
    let visible = text.chars().filter(|char| !is_invisible(*char));
    // By way of upper case, ß becomes ss, and a Greek word's last sigma becomes the usual one.
    let upper = visible.nfkd().flat_map(char::to_lowercase).flat_map(char::to_uppercase);
    let lower: String = upper.flat_map(char::to_lowercase).map(plain_sign).nfc().collect();
    // That is what becomes of the Turkish İ.
    lower.replace("i\u{307}", "i").chars().map(without_greek_accent).collect()
}

/// Greek capitals are written without it.
fn without_greek_accent(char: char) -> char {
    let mut pairs = "άέήίόύώ".chars().zip("αεηιουω".chars());
    if ('ά'..='ώ').contains(&char) {
        pairs.find(|(accented, _)| *accented == char).map_or(char, |(_, plain)| plain)
    } else {
        char
    }
}

fn is_invisible(char: char) -> bool {
    matches!(char, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
}

fn plain_sign(char: char) -> char {
    match char {
        '‘' | '’' | 'ʼ' => '\'',
        '‐'..='―' | '−' => '-',
        _ if char.is_whitespace() => ' ',
        _ => char,
    }
}

/// About where in `text` the byte at `offset` of its folded form comes from.
pub(crate) fn origin_of(text: &str, offset: usize) -> usize {
    let mut passed = 0;
    let mut folded = 0;
    for word in text.split_inclusive(char::is_whitespace) {
        let is_repeated_space = passed > 0 && word.trim().is_empty();
        let length = if is_repeated_space { 0 } else { fold(word).len() };
        if folded + length > offset {
            return passed + origin_in_word(word, offset - folded);
        }
        passed += word.len();
        folded += length;
    }
    passed
}

/// A word may be a whole line of JSON, so this halves it.
fn origin_in_word(word: &str, offset: usize) -> usize {
    let middle = word.floor_char_boundary(word.len() / 2);
    if middle == 0 {
        return 0;
    }
    match offset.checked_sub(fold(&word[..middle]).len()) {
        Some(further) => middle + origin_in_word(&word[middle..], further),
        None => origin_in_word(&word[..middle], offset),
    }
}
