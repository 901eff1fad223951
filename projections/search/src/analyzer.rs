//! Text to terms: its words, with English stemmed.

use tantivy::schema::{IndexRecordOption, TextFieldIndexing, TextOptions};
use tantivy::tokenizer::{
    Language, RemoveLongFilter, Stemmer, TextAnalyzer, Token, TokenStream, Tokenizer,
};

use crate::splitting::{as_query, humps, words};

pub(crate) const NAME: &str = "deedlog";

pub(crate) fn analyzer() -> TextAnalyzer {
    TextAnalyzer::builder(Words)
        .filter(RemoveLongFilter::limit(80))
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

pub(crate) fn query_terms(analyzer: &TextAnalyzer, query: &str) -> Vec<String> {
    terms(analyzer, &as_query(query))
}

/// A name such as `listOpen_issues` as the words that it is made of.
pub(crate) fn spaced(name: &str) -> String {
    let chars: Vec<char> = name.chars().collect();
    let words = chars.split(|char| "_-.".contains(*char)).flat_map(humps);
    words.map(String::from_iter).collect::<Vec<_>>().join(" ")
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
