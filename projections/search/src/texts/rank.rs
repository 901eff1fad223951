//! Searches the stored and the recent texts as one collection, with the same statistics for both.

use std::cmp::Ordering;
use std::collections::BinaryHeap;

use tantivy::fieldnorm::FieldNormReader;
use tantivy::postings::Postings;
use tantivy::query::{Bm25StatisticsProvider, Bm25Weight};
use tantivy::schema::IndexRecordOption;
use tantivy::{DocSet, SegmentReader, TERMINATED, Term};

use super::{Contents, Recent, SEQ, SHELF, TextIndex};
use crate::{SearchError, analyzer};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Hit {
    pub score: f32,
    pub seq: u64,
    pub shelf: u64,
}

impl Eq for Hit {}

/// By score, and then the newer first.
impl Ord for Hit {
    fn cmp(&self, other: &Self) -> Ordering {
        self.score.total_cmp(&other.score).then(self.seq.cmp(&other.seq))
    }
}

impl PartialOrd for Hit {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl TextIndex {
    /// Every text that has a word of the query, the best first. The caller filters, and then cuts.
    pub fn search(&self, query: &str) -> Result<impl Iterator<Item = Hit> + use<>, SearchError> {
        let mut words = analyzer::terms(&self.analyzer, query);
        words.sort_unstable();
        words.dedup();
        let contents = self.contents.read();
        let weights = self.weights(&contents, &words)?;
        let mut hits = Vec::new();
        for segment in contents.stored.segment_readers() {
            self.score_segment(segment, &weights, &mut hits)?;
        }
        for text in &contents.recent {
            let length = FieldNormReader::fieldnorm_to_id(text.terms.len() as u32);
            let score: f32 = weights
                .iter()
                .map(|(word, weight)| weight.score(length, text.frequency(word)))
                .sum();
            hits.extend((score > 0.0).then_some(Hit { score, seq: text.seq, shelf: text.shelf }));
        }
        let mut hits = BinaryHeap::from(hits);
        Ok(std::iter::from_fn(move || hits.pop()))
    }

    /// The seqs of the texts that have a key, the newest first.
    pub fn with_key(&self, key: u64) -> Result<Vec<u64>, SearchError> {
        let (contents, term) = (self.contents.read(), Term::from_field_u64(self.fields.keys, key));
        let mut seqs: Vec<u64> = contents
            .recent
            .iter()
            .filter(|text| text.keys.contains(&key))
            .map(|text| text.seq)
            .collect();
        for segment in contents.stored.segment_readers() {
            let Some(mut postings) = segment
                .inverted_index(self.fields.keys)?
                .read_postings(&term, IndexRecordOption::Basic)?
            else {
                continue;
            };
            let column = segment.fast_fields().u64(SEQ)?;
            while postings.doc() != TERMINATED {
                seqs.extend(
                    column.first(postings.doc()).filter(|_| !segment.is_deleted(postings.doc())),
                );
                postings.advance();
            }
        }
        seqs.sort_unstable_by(|a, b| b.cmp(a));
        Ok(seqs)
    }

    fn weights<'a>(
        &self,
        contents: &Contents,
        words: &'a [String],
    ) -> Result<Vec<(&'a str, Bm25Weight)>, SearchError> {
        let (stored, recent) = (&contents.stored, &contents.recent);
        let count = stored.total_num_docs()? + recent.len() as u64;
        let tokens = stored.total_num_tokens(self.fields.words)?
            + recent.iter().map(|text| text.terms.len() as u64).sum::<u64>();
        let mut weights = Vec::new();
        for word in words {
            let lately =
                recent.iter().filter(|text| text.terms.binary_search(word).is_ok()).count() as u64;
            let having = stored.doc_freq(&Term::from_field_text(self.fields.words, word))? + lately;
            if having > 0 {
                weights.push((
                    word.as_str(),
                    Bm25Weight::for_one_term(having, count, tokens as f32 / count as f32),
                ));
            }
        }
        Ok(weights)
    }

    fn score_segment(
        &self,
        segment: &SegmentReader,
        weights: &[(&str, Bm25Weight)],
        hits: &mut Vec<Hit>,
    ) -> Result<(), SearchError> {
        let (terms, lengths) = (
            segment.inverted_index(self.fields.words)?,
            segment.get_fieldnorms_reader(self.fields.words)?,
        );
        let mut scores = vec![0.0; segment.max_doc() as usize];
        for (word, weight) in weights {
            let term = Term::from_field_text(self.fields.words, word);
            let Some(mut postings) = terms.read_postings(&term, IndexRecordOption::WithFreqs)?
            else {
                continue;
            };
            while postings.doc() != TERMINATED {
                scores[postings.doc() as usize] +=
                    weight.score(lengths.fieldnorm_id(postings.doc()), postings.term_freq());
                postings.advance();
            }
        }
        let (seqs, shelves) =
            (segment.fast_fields().u64(SEQ)?.values, segment.fast_fields().u64(SHELF)?.values);
        let scored =
            (0..).zip(scores).filter(|(doc, score)| *score > 0.0 && !segment.is_deleted(*doc));
        hits.extend(scored.map(|(doc, score)| Hit {
            score,
            seq: seqs.get_val(doc),
            shelf: shelves.get_val(doc),
        }));
        Ok(())
    }
}

impl Recent {
    fn frequency(&self, word: &str) -> u32 {
        let first = self.terms.partition_point(|term| term.as_str() < word);
        self.terms[first..].iter().take_while(|term| *term == word).count() as u32
    }
}
