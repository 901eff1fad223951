//! An index of a gateway's tools, in memory. It is built anew whenever the catalog changes.

use tantivy::query::{BooleanQuery, BoostQuery, EnableScoring, Query, TermQuery};
use tantivy::schema::{FAST, Field, IndexRecordOption, Schema};
use tantivy::tokenizer::TextAnalyzer;
use tantivy::{Index, ReloadPolicy, Searcher, Term, doc};

use crate::SearchError;
use crate::analyzer::{self, analyzer};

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
    fields: [(Field, f32); 2],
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
        Ok(Self {
            searcher: reader.searcher(),
            analyzer: analyzer(),
            fields: [(about, 1.0), (parameters, PARAMETER_WEIGHT)],
        })
    }

    /// The positions of the best `limit` tools that `admit` accepts, with their scores.
    pub fn search(
        &self,
        query: &str,
        limit: usize,
        admit: impl Fn(usize) -> bool,
    ) -> Result<Vec<(usize, f32)>, SearchError> {
        let words = analyzer::terms(&self.analyzer, query);
        let clauses = words.iter().flat_map(|word| {
            self.fields.map(|(field, weight)| -> Box<dyn Query> {
                let term = TermQuery::new(
                    Term::from_field_text(field, word),
                    IndexRecordOption::WithFreqs,
                );
                Box::new(BoostQuery::new(Box::new(term), weight))
            })
        });
        let weight = BooleanQuery::union(clauses.collect())
            .weight(EnableScoring::enabled_from_searcher(&self.searcher))?;
        let mut hits = Vec::new();
        for segment in self.searcher.segment_readers() {
            let positions = segment.fast_fields().u64(POSITION)?.first_or_default_col(0);
            weight.for_each(segment, &mut |doc, score| {
                hits.push((positions.get_val(doc) as usize, score))
            })?;
        }
        hits.retain(|(position, _)| admit(*position));
        hits.sort_by(|a, b| b.1.total_cmp(&a.1));
        hits.truncate(limit);
        Ok(hits)
    }
}
