//! Text to terms: camel case is split, accents are dropped, English is stemmed, and scripts that
//! are written without spaces are indexed by single characters and by pairs.

use tantivy::schema::{IndexRecordOption, TextFieldIndexing, TextOptions};
use tantivy::tokenizer::{
    Language, RemoveLongFilter, Stemmer, StopWordFilter, TextAnalyzer, Token, TokenStream,
    Tokenizer,
};
use unicode_normalization::UnicodeNormalization;

pub(crate) const NAME: &str = "deedlog";

const STOP_WORDS: &str = "a about also am an and any are as at be been being but by can could d did do does for from \
    had has have he her hers him his how i if in into is it its just ll m me might my of on or our ours please re s \
    shall she should so some t than that the their them then there these they this those to us ve was we were what \
    when where which who whom whose why will with would you your yours";

pub(crate) fn analyzer() -> TextAnalyzer {
    TextAnalyzer::builder(Words)
        .filter(RemoveLongFilter::limit(80))
        .filter(StopWordFilter::remove(STOP_WORDS.split(' ').map(str::to_owned)))
        .filter(Stemmer::new(Language::English))
        .build()
}

pub(crate) fn text_field() -> TextOptions {
    let indexing = TextFieldIndexing::default()
        .set_tokenizer(NAME)
        .set_index_option(IndexRecordOption::WithFreqs);
    TextOptions::default().set_indexing_options(indexing)
}

pub(crate) fn terms(analyzer: &TextAnalyzer, text: &str) -> Vec<String> {
    let mut terms = Vec::new();
    analyzer.clone().token_stream(text).process(&mut |token| terms.push(token.text.clone()));
    terms
}

/// A name such as `listOpen_issues` as the words that it is made of.
pub(crate) fn spaced(name: &str) -> String {
    let chars: Vec<char> = name.chars().collect();
    let words = chars.split(|char| "_-.".contains(*char)).flat_map(humps);
    words.map(String::from_iter).collect::<Vec<_>>().join(" ")
}

fn humps(word: &[char]) -> impl Iterator<Item = &[char]> {
    word.chunk_by(|a, b| !(a.is_lowercase() && b.is_uppercase()))
}

#[derive(Clone)]
struct Words;

impl Tokenizer for Words {
    type TokenStream<'a> = WordStream;

    fn token_stream<'a>(&'a mut self, text: &'a str) -> WordStream {
        WordStream { words: words(text).into_iter(), token: Token::default() }
    }
}

struct WordStream {
    words: std::vec::IntoIter<String>,
    token: Token,
}

impl TokenStream for WordStream {
    fn advance(&mut self) -> bool {
        self.token.position = self.token.position.wrapping_add(1);
        self.words.next().map(|word| self.token.text = word).is_some()
    }

    fn token(&self) -> &Token {
        &self.token
    }

    fn token_mut(&mut self) -> &mut Token {
        &mut self.token
    }
}

fn words(text: &str) -> Vec<String> {
    // Only the accents of Latin, Greek and Cyrillic go: the marks of kana and Indic scripts make other words.
    let plain: String =
        text.nfkd().filter(|char| !('\u{300}'..='\u{36f}').contains(char)).nfc().collect();
    let mut words = Vec::new();
    for run in plain.split(|char: char| {
        !char.is_alphanumeric() && !unicode_normalization::char::is_combining_mark(char)
    }) {
        let chars: Vec<char> = run.chars().collect();
        for script in chars.chunk_by(|a, b| is_unspaced(*a) == is_unspaced(*b)) {
            if is_unspaced(script[0]) {
                words.extend(script.chunks(1).chain(script.windows(2)).map(String::from_iter));
                continue;
            }
            let humps: Vec<&[char]> = humps(script).collect();
            // The whole word too, so that "github" finds "GitHub".
            let whole = (humps.len() > 1).then_some(script);
            words.extend(
                humps
                    .into_iter()
                    .chain(whole)
                    .map(|word| String::from_iter(word).to_lowercase().replace('ß', "ss")),
            );
        }
    }
    words
}

/// Thai, kana, Han and Hangul.
fn is_unspaced(char: char) -> bool {
    matches!(char, '\u{e00}'..='\u{e7f}' | '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ac00}'..='\u{d7af}' | '\u{20000}'..='\u{3ffff}')
}
