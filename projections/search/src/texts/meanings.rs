//! The vectors of the index's texts. Whoever has the texts embeds them, at its own pace.

use std::collections::BTreeMap;
use std::sync::Arc;

use deedlog_embeddings::{Embedded, Encoder};

use super::{SCOPE, SEQ, TextIndex};
use crate::SearchError;

impl TextIndex {
    /// From now on searches go by meaning too. Another model's vectors are dropped.
    /// Only the first call counts.
    pub fn use_model(&self, encoder: Arc<Encoder>) -> Result<(), SearchError> {
        let _no_text_goes = self.saved.lock();
        let mut vectors = self.vectors.write();
        if self.has_model() {
            return Ok(());
        }
        vectors.fit(&encoder);
        let contents = self.contents.read();
        let mut unembedded = contents.scopes()?;
        for seq in vectors.keys() {
            unembedded.remove(&seq);
        }
        *self.unembedded.lock() = unembedded;
        self.encoder.get_or_init(|| encoder);
        Ok(())
    }

    pub fn has_model(&self) -> bool {
        self.encoder.get().is_some()
    }

    /// How many texts cannot be found by their meaning. Before there is a model, that is all.
    pub fn backlog(&self) -> u64 {
        if self.has_model() {
            return self.unembedded.lock().len() as u64;
        }
        let contents = self.contents.read();
        contents.stored.num_docs() + contents.recent.len() as u64
    }

    /// Up to `limit` texts that have no vector. The newest come first, so that none waits behind a rebuild.
    pub fn unembedded(&self, limit: usize) -> Vec<u64> {
        self.unembedded.lock().keys().rev().take(limit).copied().collect()
    }

    /// Keeps the vectors, but for those of texts that were dropped while they were embedded.
    pub fn add_vectors(&self, texts: &[(u64, Embedded)]) -> Result<(), SearchError> {
        let mut vectors = self.vectors.write();
        for (seq, text) in texts {
            let Some(scope) = self.unembedded.lock().remove(seq) else { continue };
            vectors.add(*seq, scope, text);
        }
        Ok(vectors.save()?)
    }

    pub(super) fn drop_vectors(&self, is_dropped: impl Fn(u64) -> bool) -> Result<(), SearchError> {
        let mut vectors = self.vectors.write();
        self.unembedded.lock().retain(|seq, _| !is_dropped(*seq));
        vectors.retain(|seq| !is_dropped(seq));
        Ok(vectors.save()?)
    }

    /// After a crash the vectors can be ahead of the words, and their seqs may come to mean other entries.
    pub(super) fn drop_stray_vectors(&self) -> Result<(), SearchError> {
        let is_empty = self.vectors.read().keys().next().is_none();
        let texts = if is_empty { BTreeMap::new() } else { self.contents.read().scopes()? };
        self.drop_vectors(|seq| !texts.contains_key(&seq))
    }
}

impl super::Contents {
    /// The scope of every text, by its seq.
    fn scopes(&self) -> Result<BTreeMap<u64, u64>, SearchError> {
        let mut all: BTreeMap<_, _> =
            self.recent.iter().map(|text| (text.seq, text.scope)).collect();
        for segment in self.stored.segment_readers() {
            let seqs = segment.fast_fields().u64(SEQ)?.values;
            let scopes = segment.fast_fields().u64(SCOPE)?.values;
            all.extend(segment.doc_ids_alive().map(|doc| (seqs.get_val(doc), scopes.get_val(doc))));
        }
        Ok(all)
    }
}
