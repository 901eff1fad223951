//! A text's words: camel case is split, accents and stop words are dropped, and scripts that are
//! written without spaces are taken by single characters and by pairs.

use std::collections::HashSet;
use std::sync::LazyLock;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// With a capital, each may be a name, as Will and IT are.
static STOP_WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| {
    let words = "a about also am an and any are as at be been being but by can could d did do does for from \
    had has have he her hers him his how i if in into is it its just ll m me might my of on or our ours please re s \
    shall she should so some t than that the their them then there these they this those to us ve was we were what \
    when where which who whom whose why will with would you your yours";
    words.split(' ').collect()
});
/// After these, 's is a verb.
const CONTRACTED: [&str; 9] = ["he", "how", "it", "she", "that", "there", "what", "where", "who"];

pub(crate) fn words(text: &str) -> Vec<String> {
    let chars: Vec<char> = text.nfkd().filter(|char| !is_ignored(*char)).nfc().collect();
    let mut words = Vec::new();
    let mut runs = chars.chunk_by(|a, b| Kind::of(*a) == Kind::of(*b)).peekable();
    while let Some(run) = runs.next() {
        match Kind::of(run[0]) {
            Kind::Unspaced => {
                words.extend(run.chunks(1).chain(run.windows(2)).map(String::from_iter))
            }
            Kind::Symbol => words.extend(run.iter().map(char::to_string)),
            Kind::Letter => {
                let signs = runs.next_if(|next| Kind::of(next[0]) == Kind::Sign);
                // In a+b and in page#top the sign belongs to neither word.
                let joins = runs
                    .peek()
                    .is_some_and(|next| next[0].is_alphabetic() && !is_unspaced(next[0]));
                add_word(&mut words, run, signs.filter(|_| !joins));
            }
            Kind::Sign | Kind::Other => {}
        }
    }
    words
}

/// `signs` end it, as they do C# and C++.
fn add_word(words: &mut Vec<String>, word: &[char], signs: Option<&[char]>) {
    let whole = folded(word);
    if let Some(signs) = signs {
        words.push(whole.chars().chain(signs.iter().copied()).collect());
        if word.len() == 1 && word[0].is_alphabetic() {
            return;
        }
    }
    let parts: Vec<&[char]> = humps(word).collect();
    if parts.len() > 1 {
        words.extend(parts.into_iter().map(folded).filter(|part| !STOP_WORDS.contains(&**part)));
    }
    // Arabic joins its article to the word.
    words.extend(
        whole.strip_prefix("ال").filter(|rest| rest.chars().count() > 2).map(str::to_owned),
    );
    // The whole word too, so that "github" finds "GitHub".
    if !STOP_WORDS.contains(&*whole) || word[0].is_uppercase() && !["i", "the"].contains(&&*whole) {
        words.push(whole);
    }
}

/// A query's first word has a capital whether or not it is a name. Its only word must be one.
pub(crate) fn as_query(query: &str) -> String {
    let query = query.trim_start_matches(|char: char| char.is_ascii_punctuation() || char == ' ');
    let (first, rest) =
        query.split_at(query.find(|char: char| !char.is_alphanumeric()).unwrap_or(query.len()));
    let lower = first.to_lowercase();
    let is_alone = !rest.contains(char::is_alphanumeric);
    let is_owner =
        (rest.starts_with("'s") || rest.starts_with("’s")) && !CONTRACTED.contains(&&*lower);
    let is_acronym = first.len() > 1 && first == first.to_uppercase();
    match STOP_WORDS.contains(&*lower) {
        true if is_alone || is_owner || is_acronym => first.to_uppercase() + rest,
        true => lower + rest,
        false => query.to_owned(),
    }
}

pub(crate) fn humps(word: &[char]) -> impl Iterator<Item = &[char]> {
    word.chunk_by(|a, b| !(a.is_lowercase() && b.is_uppercase()))
}

#[derive(PartialEq)]
enum Kind {
    Letter,
    Unspaced,
    /// It can end a name.
    Sign,
    /// An emoji or a currency's sign, which is a word by itself.
    Symbol,
    Other,
}

impl Kind {
    fn of(char: char) -> Self {
        match char {
            '#' | '+' => Self::Sign,
            '£'
            | '¥'
            | '\u{20a0}'..='\u{20cf}'
            | '\u{2600}'..='\u{27bf}'
            | '\u{1f300}'..='\u{1faff}' => Self::Symbol,
            _ if !char.is_alphanumeric() && !is_combining_mark(char) => Self::Other,
            _ if is_unspaced(char) => Self::Unspaced,
            _ => Self::Letter,
        }
    }
}

/// The marks that writers leave out, and what cannot be seen. The marks of kana and Indic scripts make other words.
fn is_ignored(char: char) -> bool {
    let is_hebrew_or_arabic = ('\u{590}'..='\u{74f}').contains(&char);
    matches!(char, '\u{300}'..='\u{36f}' | '\u{ad}' | '\u{640}' | '\u{200c}'..='\u{200f}' | '\u{fe00}'..='\u{fe0f}' | '\u{1f3fb}'..='\u{1f3ff}')
        || is_hebrew_or_arabic && is_combining_mark(char)
}

/// In lower case, and with the letters that have no decomposition as people type them.
fn folded(word: &[char]) -> String {
    let mut folded = String::with_capacity(word.len());
    for letter in word.iter().flat_map(|char| char.to_lowercase()) {
        folded += match letter {
            'ß' => "ss",
            'æ' => "ae",
            'œ' => "oe",
            'þ' => "th",
            'ƀ' => "b",
            'đ' | 'ð' => "d",
            'ǥ' => "g",
            'ħ' => "h",
            'ı' | 'ɨ' => "i",
            'ł' | 'ƚ' => "l",
            'ø' => "o",
            'ŧ' => "t",
            'ʉ' => "u",
            'ƶ' => "z",
            'ς' => "σ",
            'ٱ' => "ا",
            'ى' | 'ی' => "ي",
            'ک' => "ك",
            _ => {
                folded.push(letter);
                continue;
            }
        };
    }
    folded
}

/// Thai, Lao, Burmese, Khmer, kana, Han and Hangul.
fn is_unspaced(char: char) -> bool {
    matches!(char, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}')
}
