//! How well a text matches a query's words.

use tantivy::postings::Postings;
use tantivy::query::Bm25Weight;
use tantivy::schema::{Field, IndexRecordOption};
use tantivy::{DocSet, SegmentReader, TERMINATED, Term};

use crate::SearchError;
use crate::analyzer::{self, analyzer};

/// A query's terms, weighed against one field of one collection.
pub(crate) struct Terms {
    terms: Vec<Weighed>,
    /// The IDF of a term that no text has.
    highest_idf: f32,
}

struct Weighed {
    text: String,
    idf: f32,
    bm25: Bm25Weight,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Score {
    pub(crate) bm25: f32,
    /// The summed IDF of the terms that the text has, however often and however long it is.
    covered: f32,
}

pub(crate) struct Match {
    pub(crate) key: u64,
    pub(crate) scope: u64,
    pub(crate) score: Score,
}

impl Terms {
    /// The collection has `count` texts of `tokens` terms in all. `having` counts those with a term.
    pub(crate) fn weigh(
        terms: &[String],
        count: u64,
        tokens: u64,
        having: impl Fn(&str) -> Result<u64, SearchError>,
    ) -> Result<Self, SearchError> {
        let idf = |having: u64| (((count - having) as f32 + 0.5) / (having as f32 + 0.5)).ln_1p();
        let weigh = |text: &String| {
            let having = having(text)?;
            let bm25 = Bm25Weight::for_one_term(having, count, tokens as f32 / count as f32);
            Ok(Weighed { text: text.clone(), idf: idf(having), bm25 })
        };
        let terms = terms.iter().map(weigh).collect::<Result<_, SearchError>>()?;
        Ok(Self { terms, highest_idf: idf(0) })
    }

    /// The score of each of a segment's documents.
    pub(crate) fn score_segment(
        &self,
        segment: &SegmentReader,
        field: Field,
    ) -> Result<Vec<Score>, SearchError> {
        let index = segment.inverted_index(field)?;
        let lengths = segment.get_fieldnorms_reader(field)?;
        let mut scores = vec![Score::default(); segment.max_doc() as usize];
        for term in &self.terms {
            let text = Term::from_field_text(field, &term.text);
            let Some(mut postings) = index.read_postings(&text, IndexRecordOption::WithFreqs)?
            else {
                continue;
            };
            while postings.doc() != TERMINATED {
                let length = lengths.fieldnorm_id(postings.doc());
                scores[postings.doc() as usize].add(term, length, postings.term_freq());
                postings.advance();
            }
        }
        Ok(scores)
    }

    /// The score of a text that is in no segment. `length` is a field norm's id.
    pub(crate) fn score_text(&self, length: u8, frequency: impl Fn(&str) -> u32) -> Score {
        let mut score = Score::default();
        self.terms.iter().for_each(|term| score.add(term, length, frequency(&term.text)));
        score
    }

    /// Gives each score as a share of the query: about 1 for a text of usual length with every term.
    pub(crate) fn share(&self) -> impl Fn(Score) -> f32 {
        let whole: f32 = self.terms.iter().map(|term| term.idf).sum();
        move |score| (score.bm25 + score.covered) / (2.0 * whole)
    }

    /// How well a word of the query tells texts apart: 0 for a stop word, and 1 for one that none has.
    pub(crate) fn rarity(&self) -> impl Fn(&str) -> f32 {
        let analyzer = analyzer();
        move |word| {
            let parts = analyzer::terms(&analyzer, word);
            let terms = self.terms.iter().filter(|term| parts.contains(&term.text));
            terms.map(|term| term.idf / self.highest_idf).fold(0.0, f32::max)
        }
    }
}

impl Score {
    fn add(&mut self, term: &Weighed, length: u8, frequency: u32) {
        if frequency > 0 {
            self.bm25 += term.bm25.score(length, frequency);
            self.covered += term.idf;
        }
    }
}
