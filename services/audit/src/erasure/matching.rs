//! Every place in the node that has a person's name, address or number.

use std::collections::BTreeMap;

use deedlog_activity::view::row_of;
use deedlog_activity::{facts_only, search_hit};
use deedlog_chain::{Entry, Record, Seq, SeqSet};
use deedlog_command::Error;
use deedlog_events::call::{self, OutcomeContent};
use deedlog_events::undo::{InverseContent, ToolInverse};
use deedlog_events::{Facts, content_of};
use deedlog_files::Store;
use deedlog_proto::SearchHit;
use deedlog_store::Detail;
use deedlog_text::{Query, read_newest_first};

use super::Erasure;
use super::facts::fact_with;
use super::files::failed;
use super::progress::Progress;

const EXAMPLES_A_KIND: usize = 3;

#[derive(Default)]
pub(super) struct Matches {
    /// The entries that have a text in their content, or in what only their content opens, by kind.
    pub(super) entries: BTreeMap<String, Vec<Seq>>,
    pub(super) examples: Vec<SearchHit>,
    /// Those that have one only within a longer word.
    pub(super) near: Vec<Seq>,
    /// The entries that have one in a fact, by kind and the fact's name.
    pub(super) facts: BTreeMap<(String, String), Vec<Seq>>,
    pub(super) files: Option<FileMatches>,
}

pub(super) struct FileMatches {
    pub(super) store: Store,
    pub(super) found: deedlog_files::Found,
    /// The ids of those of its lists that are on the ledger, by their entries.
    pub(super) lists: BTreeMap<Seq, String>,
}

impl Matches {
    fn add(&mut self, hit: SearchHit) {
        let seqs = self.entries.entry(hit.kind.clone()).or_default();
        seqs.push(Seq(hit.seq));
        if seqs.len() <= EXAMPLES_A_KIND {
            self.examples.push(hit);
        }
    }

    fn add_sealed(&mut self, record: &Record, place: &str) {
        self.add(search_hit(record, place.to_owned(), None));
    }
}

impl Erasure {
    /// Blocks for long.
    pub(super) fn find_matches(
        &self,
        query: &Query,
        progress: &Progress,
    ) -> Result<Matches, Error> {
        let mut matches = Matches::default();
        let index = self.activity.text();
        progress.tell("waiting for the index", 0, 0);
        let wider = query.widened();
        // An entry with no hit has the text within a longer word.
        let in_content = |Entry { record, content, .. }| {
            let content = content.bytes()?;
            if wider.as_ref().is_some_and(|wider| !wider.is_in_content(&record.kind, content, &[]))
            {
                return None;
            }
            let hit = query.find(&record.kind, content, &[]);
            let hit = hit.map(|hit| search_hit(&record, hit.place, Some(hit.snippet)));
            (hit.is_some() || wider.is_some()).then_some((record.seq, hit))
        };
        let candidates = index.candidates(query)?;
        self.read(
            "searching content",
            &candidates,
            Detail::Content,
            progress,
            in_content,
            |(seq, hit)| match hit {
                Some(hit) => matches.add(hit),
                None => matches.near.push(seq),
            },
        )?;

        let sealed = index.sealed_candidates()?;
        let in_sealed = |entry: Entry| {
            self.is_in_sealed(query, &entry).map(|has| has.then_some(entry.record)).transpose()
        };
        let mut found = Vec::new();
        self.read(
            "searching sealed text",
            &sealed,
            Detail::Content,
            progress,
            in_sealed,
            |record| found.push(record),
        )?;
        for record in found {
            matches.add_sealed(&record?, "sealed");
        }
        for record in self.stored_results_with(query)? {
            matches.add_sealed(&record, "stored result");
        }
        self.find_files(query, progress, &mut matches)?;

        let ledger = self.ledger.reader();
        for example in &mut matches.examples {
            let entry = ledger.get(Seq(example.seq), Detail::Facts)?;
            example.row = row_of(ledger, &entry.into(), ledger.head())?.map(facts_only);
        }

        // Facts have no index.
        let all = SeqSet::union_of([(Seq(1), ledger.head())]);
        let in_facts =
            |Entry { record, .. }| Some((fact_with(query, &record)?, record.kind, record.seq));
        self.read(
            "searching facts",
            &all,
            Detail::Facts,
            progress,
            in_facts,
            |(fact, kind, seq)| matches.facts.entry((kind, fact)).or_default().push(seq),
        )?;
        Ok(matches)
    }

    fn read<T: Send>(
        &self,
        stage: &str,
        seqs: &SeqSet,
        detail: Detail,
        progress: &Progress,
        look: impl Fn(Entry) -> Option<T> + Sync,
        mut take: impl FnMut(T),
    ) -> Result<(), Error> {
        let total = seqs.count();
        let mut done = 0;
        for batch in read_newest_first(self.ledger.reader(), seqs, detail, look) {
            let batch = batch?;
            batch.found.into_iter().for_each(&mut take);
            done += batch.read;
            progress.tell_or_stop(stage, done, total)?;
        }
        Ok(())
    }

    fn is_in_sealed(&self, query: &Query, entry: &Entry) -> Result<bool, Error> {
        let kind = entry.record.kind.as_str();
        let sealed = match kind {
            ToolInverse::KIND => {
                content_of::<InverseContent>(entry).and_then(|content| content.sealed)
            }
            _ => content_of::<OutcomeContent>(entry).and_then(|content| content.unmasked),
        };
        let Some((sealed, call_id)) = sealed.zip(call::id_of(&entry.record.stream)) else {
            return Ok(false);
        };
        // What the node cannot open, nobody can.
        let opened = sealed.open(&self.ledger.wrapping_key(call_id)?);
        Ok(opened.is_ok_and(|text| query.is_in_content(kind, &text, &[])))
    }

    fn find_files(
        &self,
        query: &Query,
        progress: &Progress,
        matches: &mut Matches,
    ) -> Result<(), Error> {
        let Some(store) = self.own_store()? else { return Ok(()) };
        let goes_on =
            |done, total| progress.tell_or_stop("searching stored files", done, total).is_ok();
        let found = store.find(&|text| query.is_in(text), &goes_on).map_err(failed)?;
        let ledger = self.ledger.reader();
        let mut lists = BTreeMap::new();
        for (list, call_id) in &found.lists {
            for seq in ledger.stream(&call::stream(call_id), Seq(1), usize::MAX)? {
                let record = ledger.get(seq, Detail::Facts)?.record;
                if record.id == *list {
                    matches.add_sealed(&record, "stored file");
                    lists.insert(seq, list.clone());
                }
            }
        }
        matches.files = Some(FileMatches { store, found, lists });
        Ok(())
    }
}
