//! Searches the stored and the recent texts as one collection, with the same statistics for both.

use std::collections::BinaryHeap;

use parking_lot::RwLockReadGuard;
use tantivy::fieldnorm::FieldNormReader;
use tantivy::query::Bm25StatisticsProvider;
use tantivy::schema::IndexRecordOption;
use tantivy::{DocSet, TERMINATED, Term};

use super::{Contents, Recent, SCOPE, SEQ, TextIndex};
use crate::words::{Match, Terms};
use crate::{Hit, SearchError, analyzer, ranking};

impl TextIndex {
    /// Every text up to `last_seq` that has a word of the query or, with a model, is like it. The best come first.
    /// The caller filters, and then cuts.
    pub fn search(
        &self,
        query: &str,
        last_seq: u64,
    ) -> Result<impl Iterator<Item = Hit> + use<>, SearchError> {
        let contents = self.contents.read();
        let terms = self.weigh(&contents, query)?;
        let encoder = self.encoder.get();
        let mut probe = None;
        let matches = rayon::in_place_scope(|beside| {
            let (probe, terms) = (&mut probe, &terms);
            if let Some(encoder) = encoder {
                beside.spawn(move |_| *probe = Some(encoder.probe(query, terms.rarity())));
            }
            self.matches(contents, terms)
        })?;
        let probe =
            probe.and_then(|probe| probe.inspect_err(|error| tracing::warn!("{error}")).ok());
        let likenesses = probe.map(|probe| self.vectors.read().compare(&probe));
        let mut hits = ranking::combine(&terms, matches, likenesses);
        hits.retain(|hit| hit.seq <= last_seq);
        let mut hits = BinaryHeap::from(hits);
        Ok(std::iter::from_fn(move || hits.pop()))
    }

    /// The seqs of the texts that have a key, the newest first.
    pub fn with_key(&self, key: u64) -> Result<Vec<u64>, SearchError> {
        let contents = self.contents.read();
        let term = Term::from_field_u64(self.fields.keys, key);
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

    /// It lets go of the contents, so that no commit waits for the model.
    fn matches(
        &self,
        contents: RwLockReadGuard<'_, Contents>,
        terms: &Terms,
    ) -> Result<Vec<Match>, SearchError> {
        // Growing it would leave freed memory behind on each thread that has searched.
        let most = contents.stored.num_docs() as usize + contents.recent.len();
        let mut matches = Vec::with_capacity(most);
        for segment in contents.stored.segment_readers() {
            let seqs = segment.fast_fields().u64(SEQ)?.values;
            let scopes = segment.fast_fields().u64(SCOPE)?.values;
            for (doc, score) in (0..).zip(terms.score_segment(segment, self.fields.words)?) {
                if score.bm25 > 0.0 && !segment.is_deleted(doc) {
                    matches.push(Match {
                        key: seqs.get_val(doc),
                        scope: scopes.get_val(doc),
                        score,
                    });
                }
            }
        }
        for text in &contents.recent {
            let length = FieldNormReader::fieldnorm_to_id(text.terms.len() as u32);
            let score = terms.score_text(length, |word| text.frequency(word));
            matches.extend((score.bm25 > 0.0).then_some(Match {
                key: text.seq,
                scope: text.scope,
                score,
            }));
        }
        Ok(matches)
    }

    fn weigh(&self, contents: &Contents, query: &str) -> Result<Terms, SearchError> {
        let mut words = analyzer::query_terms(&self.analyzer, query);
        words.sort_unstable();
        words.dedup();
        let stored = &contents.stored;
        let recent = &contents.recent;
        let count = stored.total_num_docs()? + recent.len() as u64;
        let tokens = stored.total_num_tokens(self.fields.words)?
            + recent.iter().map(|text| text.terms.len() as u64).sum::<u64>();
        Terms::weigh(&words, count, tokens, |word| {
            let lately = recent.iter().filter(|text| text.frequency(word) > 0).count() as u64;
            Ok(stored.doc_freq(&Term::from_field_text(self.fields.words, word))? + lately)
        })
    }
}

impl Recent {
    fn frequency(&self, word: &str) -> u32 {
        let first = self.terms.partition_point(|term| term.as_str() < word);
        self.terms[first..].iter().take_while(|term| *term == word).count() as u32
    }
}
