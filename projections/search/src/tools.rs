//! The words of a gateway's tools or docs, in memory. It is built anew whenever they change.

use tantivy::query::Bm25StatisticsProvider;
use tantivy::schema::{FAST, Field, Schema};
use tantivy::tokenizer::TextAnalyzer;
use tantivy::{Index, ReloadPolicy, Searcher, Term, doc};

use crate::analyzer::{self, analyzer};
use crate::words::{Match, Terms};
use crate::{Hit, SearchError, ranking};

/// Parameters say less of what a tool is for than its name and description do.
const PARAMETER_WEIGHT: f32 = 0.25;
const POSITION: &str = "position";
const WRITER_BYTES: usize = 15_000_000;

pub struct ToolText {
    pub name: String,
    pub description: String,
    pub parameters: String,
}

pub struct ToolIndex {
    searcher: Searcher,
    analyzer: TextAnalyzer,
    about: Field,
    parameters: Field,
}

impl ToolIndex {
    pub fn new(tools: impl IntoIterator<Item = ToolText>) -> Result<Self, SearchError> {
        let mut schema = Schema::builder();
        let about = schema.add_text_field("about", analyzer::text_field());
        let parameters = schema.add_text_field("parameters", analyzer::text_field());
        schema.add_u64_field(POSITION, FAST);
        let index = Index::create_in_ram(schema.build());
        let position_field = index.schema().get_field(POSITION)?;
        index.tokenizers().register(analyzer::NAME, analyzer());
        let mut writer = index.writer_with_num_threads(1, WRITER_BYTES)?;
        for (position, tool) in (0u64..).zip(tools) {
            // The name counts twice.
            let text = format!("{0} {0} {1}", tool.name, tool.description);
            writer.add_document(
                doc!(about => text, parameters => tool.parameters, position_field => position),
            )?;
        }
        writer.commit()?;
        let reader = index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        Ok(Self { searcher: reader.searcher(), analyzer: analyzer(), about, parameters })
    }

    /// The positions of the best `limit` tools that `admit` accepts, with their scores.
    pub fn search(
        &self,
        query: &str,
        limit: usize,
        admit: impl Fn(usize) -> bool,
    ) -> Result<Vec<(usize, f32)>, SearchError> {
        let (terms, matches) = self.matches(query)?;
        let hits = Self::in_order(ranking::combine(&terms, matches, None)).into_iter();
        Ok(hits.filter(|(position, _)| admit(*position)).take(limit).collect())
    }

    /// Every tool that has a word of the query, known by its position.
    pub(crate) fn matches(&self, query: &str) -> Result<(Terms, Vec<Match>), SearchError> {
        let searcher = &self.searcher;
        let words = analyzer::query_terms(&self.analyzer, query);
        let weigh = |field| {
            let having = |word: &str| searcher.doc_freq(&Term::from_field_text(field, word));
            Terms::weigh(&words, searcher.num_docs(), searcher.total_num_tokens(field)?, having)
        };
        let about = weigh(self.about)?;
        let parameters = weigh(self.parameters)?;
        let mut matches = Vec::new();
        for segment in searcher.segment_readers() {
            let positions = segment.fast_fields().u64(POSITION)?.values;
            let scores = about.score_segment(segment, self.about)?.into_iter();
            let scores = scores.zip(parameters.score_segment(segment, self.parameters)?);
            for (doc, (mut score, in_parameters)) in (0..).zip(scores) {
                score.bm25 += PARAMETER_WEIGHT * in_parameters.bm25;
                if score.bm25 > 0.0 {
                    matches.push(Match { key: positions.get_val(doc), scope: 0, score });
                }
            }
        }
        Ok((about, matches))
    }

    /// Positions and scores: the best first, and of equals the earlier.
    pub(crate) fn in_order(mut hits: Vec<Hit>) -> Vec<(usize, f32)> {
        hits.sort_unstable_by(|a, b| b.score.total_cmp(&a.score).then(a.seq.cmp(&b.seq)));
        hits.into_iter().map(|hit| (hit.seq as usize, hit.score)).collect()
    }
}
