//! An index of texts that stand in the ledger, each known by its seq. It is derived, and can be deleted.
//!
//! A commit to disk takes far longer than an append, so new texts wait in memory, where searches
//! see them too. After a crash the stored cursor says where to go on from.

mod meanings;
mod rank;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::{fs, io};

use deedlog_embeddings::Encoder;
use parking_lot::{Mutex, RwLock};
use tantivy::directory::MmapDirectory;
use tantivy::schema::{FAST, Field, INDEXED, Schema};
use tantivy::tokenizer::{PreTokenizedString, TextAnalyzer, Token};
use tantivy::{Index, IndexReader, IndexWriter, ReloadPolicy, Searcher, TantivyDocument, Term};

use crate::SearchError;
use crate::analyzer::{self, analyzer};
use crate::vectors::Vectors;

const WRITER_BYTES: usize = 32_000_000;
const SEQ: &str = "seq";
/// Stored indexes know the field by this name.
const SCOPE: &str = "shelf";
const VECTORS_FILE: &str = "vectors";
/// All that the folder holds beside its segments.
const LASTING_FILES: [&str; 5] =
    [VECTORS_FILE, "meta.json", ".managed.json", ".tantivy-meta.lock", ".tantivy-writer.lock"];

pub struct Text {
    pub seq: u64,
    /// The same for all texts that the same callers may see, so that a search asks once for each.
    pub scope: u64,
    pub words: String,
    /// For exact look-ups.
    pub keys: Vec<u64>,
}

struct Recent {
    seq: u64,
    scope: u64,
    /// Sorted.
    terms: Vec<String>,
    keys: Vec<u64>,
}

struct Contents {
    stored: Searcher,
    recent: Vec<Arc<Recent>>,
    cursor: String,
}

#[derive(Clone, Copy)]
struct Fields {
    seq: Field,
    scope: Field,
    words: Field,
    keys: Field,
}

/// Its locks are taken in this order: `saved`, `vectors`, `contents`, `unembedded`.
pub struct TextIndex {
    dir: PathBuf,
    index: Index,
    reader: IndexReader,
    fields: Fields,
    analyzer: TextAnalyzer,
    contents: RwLock<Contents>,
    /// The cursor on disk. Held while writing.
    saved: Mutex<String>,
    /// They are kept without a model too, for when it is back, and so must be erased without one.
    vectors: RwLock<Vectors>,
    encoder: OnceLock<Arc<Encoder>>,
    /// The scope of each text that waits for the encoder, by its seq.
    unembedded: Mutex<BTreeMap<u64, u64>>,
}

impl TextIndex {
    /// Opens the index in `dir`, checking its files, or starts an empty one.
    pub fn open(dir: &Path) -> Result<Self, SearchError> {
        let mut schema = Schema::builder();
        let fields = Fields {
            seq: schema.add_u64_field(SEQ, INDEXED | FAST),
            scope: schema.add_u64_field(SCOPE, FAST),
            words: schema.add_text_field("words", analyzer::text_field()),
            keys: schema.add_u64_field("keys", INDEXED),
        };
        fs::create_dir_all(dir)?;
        let index = Index::open_or_create(MmapDirectory::open(dir)?, schema.build())?;
        if !index.validate_checksum()?.is_empty() {
            return Err(SearchError::InternalError("a file of the index is damaged".into()));
        }
        index.tokenizers().register(analyzer::NAME, analyzer());
        let reader: IndexReader =
            index.reader_builder().reload_policy(ReloadPolicy::Manual).try_into()?;
        let cursor = index.load_metas()?.payload.unwrap_or_default();
        let contents = RwLock::new(Contents {
            stored: reader.searcher(),
            recent: Vec::new(),
            cursor: cursor.clone(),
        });
        let texts = Self {
            dir: dir.to_owned(),
            index,
            reader,
            fields,
            analyzer: analyzer(),
            contents,
            saved: Mutex::new(cursor),
            vectors: RwLock::new(Vectors::open(dir.join(VECTORS_FILE))),
            encoder: OnceLock::new(),
            unembedded: Mutex::default(),
        };
        texts.drop_stray_vectors().map(|()| texts)
    }

    /// What was last passed to [`TextIndex::add`]. Empty at first.
    pub fn cursor(&self) -> String {
        self.contents.read().cursor.clone()
    }

    /// How many texts are not on disk yet.
    pub fn unsaved(&self) -> usize {
        self.contents.read().recent.len()
    }

    /// Adds texts, which are found at once, and moves the cursor.
    pub fn add(&self, texts: Vec<Text>, cursor: String) {
        let analyze = |Text { seq, scope, words, keys }| {
            let mut terms = analyzer::terms(&self.analyzer, &words);
            terms.sort_unstable();
            Arc::new(Recent { seq, scope, terms, keys })
        };
        let recent: Vec<_> = texts.into_iter().map(analyze).collect();
        let mut contents = self.contents.write();
        if self.has_model() {
            self.unembedded.lock().extend(recent.iter().map(|text| (text.seq, text.scope)));
        }
        contents.recent.extend(recent);
        contents.cursor = cursor;
    }

    /// Writes what waits in memory to disk, with the cursor. Searches go on meanwhile.
    pub fn save(&self) -> Result<(), SearchError> {
        let mut saved = self.saved.lock();
        let (recent, cursor) = {
            let contents = self.contents.read();
            (contents.recent.clone(), contents.cursor.clone())
        };
        if cursor == *saved && recent.is_empty() {
            return Ok(());
        }
        let mut writer = self.writer()?;
        for text in &recent {
            writer.add_document(self.document(text))?;
        }
        commit(&mut writer, &cursor)?;
        self.publish(recent.len())?;
        *saved = cursor;
        writer.wait_merging_threads()?;
        self.publish(0)
    }

    /// Removes texts for good: when this returns, their words and vectors are in none of the index's files.
    pub fn drop_texts(&self, is_dropped: impl Fn(u64) -> bool) -> Result<(), SearchError> {
        let saved = self.saved.lock();
        self.drop_vectors(&is_dropped)?;
        self.contents.write().recent.retain(|text| !is_dropped(text.seq));
        let mut writer = self.writer()?;
        let stored = self.reader.searcher();
        writer.set_merge_policy(Box::new(tantivy::merge_policy::NoMergePolicy));
        // A commit that was interrupted leaves a file under the name that this one needs.
        writer.garbage_collect_files().wait()?;
        for segment in stored.segment_readers() {
            for seq in segment.fast_fields().u64(SEQ)?.values.iter().filter(|seq| is_dropped(*seq))
            {
                writer.delete_term(Term::from_field_u64(self.fields.seq, seq));
            }
        }
        drop(stored);
        commit(&mut writer, &saved)?;
        // A deletion only marks a text. Its words go when its segment is written again.
        let marked: Vec<_> = self
            .index
            .searchable_segment_metas()?
            .iter()
            .filter(|meta| meta.has_deletes())
            .map(|meta| meta.id())
            .collect();
        if !marked.is_empty() {
            writer.merge(&marked).wait()?;
        }
        self.publish(0)?;
        writer.garbage_collect_files().wait()?;
        writer.wait_merging_threads()?;
        self.remove_unused_files()
    }

    /// Goes by the folder: tantivy knows nothing of a file that outlasted an earlier index there.
    fn remove_unused_files(&self) -> Result<(), SearchError> {
        let _no_draft_of_vectors = self.vectors.read();
        let segments = self.index.searchable_segment_ids()?;
        let segments: HashSet<String> = segments.iter().map(|id| id.uuid_string()).collect();
        for file in fs::read_dir(&self.dir)? {
            let file = file?;
            let name = file.file_name().to_string_lossy().into_owned();
            let of_segment = name.split_once('.').is_some_and(|(id, _)| segments.contains(id));
            if !of_segment && !LASTING_FILES.contains(&name.as_str()) {
                fs::remove_file(file.path()).map_err(|error| {
                    io::Error::other(format!("cannot delete {}: {error}", file.path().display()))
                })?;
            }
        }
        Ok(())
    }

    fn writer(&self) -> Result<IndexWriter, SearchError> {
        self.index.writer_with_num_threads(1, WRITER_BYTES)
    }

    /// Has searches use the files as they now are, in place of the first `saved` recent texts.
    fn publish(&self, saved: usize) -> Result<(), SearchError> {
        self.reader.reload()?;
        let mut contents = self.contents.write();
        contents.stored = self.reader.searcher();
        contents.recent.drain(..saved);
        Ok(())
    }

    fn document(&self, text: &Recent) -> TantivyDocument {
        let token = |(position, term): (usize, &String)| Token {
            position,
            text: term.clone(),
            ..Token::default()
        };
        let mut document = TantivyDocument::new();
        document.add_u64(self.fields.seq, text.seq);
        document.add_u64(self.fields.scope, text.scope);
        document.add_pre_tokenized_text(
            self.fields.words,
            PreTokenizedString {
                text: String::new(),
                tokens: text.terms.iter().enumerate().map(token).collect(),
            },
        );
        text.keys.iter().for_each(|key| document.add_u64(self.fields.keys, *key));
        document
    }
}

fn commit(writer: &mut IndexWriter, cursor: &str) -> Result<(), SearchError> {
    let mut commit = writer.prepare_commit()?;
    commit.set_payload(cursor);
    commit.commit().map(drop)
}
