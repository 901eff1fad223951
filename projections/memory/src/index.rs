//! The search index over memory's texts. All that is derived from content lives here, so that an
//! erasure has one place to clear.

use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use deedlog_chain::kinds::Erased;
use deedlog_chain::{Seq, facts};
use deedlog_command::Error;
use deedlog_embeddings::Model;
use deedlog_engine::Rows;
use deedlog_events::content_of;
use deedlog_events::memory::{MemoryScope, Texts};
use deedlog_policy::memory::{Statements, plain};
use deedlog_search::{SearchError, Text, TextIndex};
use deedlog_store::{Detail, Ledger, Reader};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::view;

pub(crate) const SAVE_EVERY: Duration = Duration::from_secs(30);
/// Texts in memory are searched one by one. At the first count a save begins; at the second it is waited for.
const CROWDED: usize = 1000;
const FULL: usize = 10_000;
const PAGE_TEXTS: usize = 100;
/// Raise it whenever terms or keys are made differently: the index is then rebuilt.
const VERSION: u32 = 2;

#[derive(Clone, Default, Serialize, Deserialize)]
struct Cursor {
    version: u32,
    /// The last entry whose text is indexed, and its hash.
    seq: Seq,
    hash: String,
    /// The last erasure that is carried out here.
    erased_through: Seq,
}

impl Cursor {
    fn fresh(ledger: &Ledger) -> Result<Self, Error> {
        // What an erasure that is still owed names will be indexed, and must then be dropped.
        let erased_through =
            ledger.owed_erasures()?.first().map_or(ledger.reader().head(), |owed| owed.previous());
        Ok(Self { version: VERSION, erased_through, ..Self::default() })
    }
}

pub(crate) struct Index {
    pub(crate) texts: TextIndex,
    cursor: Mutex<Cursor>,
    pub(crate) crowded: Notify,
    pub(crate) model: OnceLock<Arc<Model>>,
    /// Why the last page of texts was not embedded.
    pub(crate) embedding_failure: Mutex<Option<String>>,
}

impl Index {
    /// One that is damaged, outdated or of another history starts afresh.
    pub(crate) fn open(dir: &Path, ledger: &Ledger) -> Result<Self, Error> {
        let fresh = Cursor::fresh(ledger)?;
        let ledger = ledger.reader();
        let fits = |cursor: &Cursor| {
            cursor.version == VERSION
                && ledger.hash(cursor.seq).is_ok_and(|hash| hash.to_string() == cursor.hash)
        };
        let stored = TextIndex::open(dir).ok().and_then(|texts| {
            Some((serde_json::from_str(&texts.cursor()).ok().filter(fits)?, texts))
        });
        let (cursor, texts) = match stored {
            Some(stored) => stored,
            None => {
                let _ = std::fs::remove_dir_all(dir);
                (fresh, TextIndex::open(dir).map_err(failed)?)
            }
        };
        Ok(Self {
            texts,
            cursor: Mutex::new(cursor),
            crowded: Notify::new(),
            model: OnceLock::new(),
            embedding_failure: Mutex::default(),
        })
    }

    /// Drops every text, so that the next catch-up begins at the first.
    pub(crate) fn clear(&self, ledger: &Ledger) -> Result<(), Error> {
        let mut cursor = self.cursor.lock();
        // A fresh cursor fits no ledger, so a crash from here on starts the index afresh.
        let fresh = Cursor::fresh(ledger)?;
        self.texts.add(Vec::new(), encode(&fresh));
        self.texts.save().and_then(|()| self.texts.drop_texts(|_| true)).map_err(failed)?;
        *cursor = fresh;
        Ok(())
    }

    /// The index, with every text that `rows` know of, and none that is erased.
    pub(crate) fn catch_up(&self, rows: &Rows<'_>, ledger: &Reader) -> Result<&TextIndex, Error> {
        let mut cursor = self.cursor.lock();
        while let page = view::texts_after(rows, cursor.seq, PAGE_TEXTS)?
            && let Some((last, _)) = page.last()
        {
            let mut texts = Vec::new();
            for (seq, memory) in &page {
                let Some(content) = texts_at(ledger, *seq)? else { continue };
                let scope = &memory.state.scope;
                let is_artifact = memory.state.artifact.is_some();
                let keys = Keys::of(scope, &content.text, is_artifact).all();
                let words = words(content);
                texts.push(Text { seq: seq.0, scope: scope_key(scope), words, keys });
            }
            cursor.seq = *last;
            cursor.hash = ledger.hash(*last)?.to_string();
            self.texts.add(texts, encode(&cursor));
            match self.texts.unsaved() {
                FULL.. => self.texts.save().map_err(failed)?,
                CROWDED.. => self.crowded.notify_one(),
                _ => {}
            }
        }
        // A later erasure may name a text that is not indexed yet.
        let folded = rows.seq()?;
        for erasure in ledger
            .stream(Erased::STREAM, cursor.erased_through.next(), usize::MAX)?
            .into_iter()
            .filter(|seq| *seq <= folded)
        {
            let erased: Erased = facts::decode(&ledger.get(erasure, Detail::Facts)?.record.facts)
                .map_err(|error| Error::Damaged(error.to_string()))?;
            self.texts.drop_texts(|seq| erased.seqs.contains(Seq(seq))).map_err(failed)?;
            cursor.erased_through = erasure;
            self.texts.add(Vec::new(), encode(&cursor));
        }
        Ok(&self.texts)
    }
}

/// Absent once they are erased.
pub(crate) fn texts_at(ledger: &Reader, seq: Seq) -> Result<Option<Texts>, Error> {
    Ok(content_of(&ledger.get(seq, Detail::Content)?))
}

/// What a memory is found by.
pub(crate) fn words(Texts { title, text, .. }: Texts) -> String {
    if text.starts_with(&title) { text } else { format!("{title}\n{text}") }
}

fn encode(cursor: &Cursor) -> String {
    serde_json::json!(cursor).to_string()
}

pub(crate) fn failed(error: SearchError) -> Error {
    Error::Failed(format!(
        "the memory index failed ({error}); mend the cause, then restart the node, which checks and rebuilds it"
    ))
}

/// Equal for equal scopes, so that a search judges each scope's visibility once.
fn scope_key(scope: &MemoryScope) -> u64 {
    hash(&serde_json::json!(scope).to_string())
}

pub(crate) fn hash(text: &str) -> u64 {
    u64::from_le_bytes(
        *blake3::hash(text.as_bytes()).as_bytes().first_chunk().expect("a hash has 32 bytes"),
    )
}

/// What finds the memories of the same user, or the same shared project, that a text is related to.
pub(crate) struct Keys {
    pub(crate) same_text: u64,
    pub(crate) statements: Statements,
    pub(crate) topics: Vec<u64>,
}

impl Keys {
    pub(crate) fn of(scope: &MemoryScope, text: &str, is_artifact: bool) -> Self {
        let owner = match (scope.shared_by(), &scope.user) {
            (Some(project), _) => format!("project {project}"),
            (None, user) => format!("user {}", user.as_ref().map_or("", |user| user.as_str())),
        };

        let statements = Statements::of(if is_artifact { "" } else { text });
        let topics =
            statements.topics().map(|topic| hash(&format!("{owner}\0topic\0{topic}"))).collect();
        Self {
            same_text: hash(&format!("{owner}\0{is_artifact}\0{}", plain(text))),
            statements,
            topics,
        }
    }

    pub(crate) fn all(&self) -> Vec<u64> {
        [&[self.same_text][..], &self.topics].concat()
    }
}
