//! Search with the real model, which the first run downloads.
#![allow(clippy::unwrap_used)]

mod doc_files;
mod meaning;
mod vectors;

use std::sync::Arc;
use std::time::Duration;

use deedlog_embeddings::{Encoder, Model};
use deedlog_search::{Text, TextIndex};
use tokio::sync::OnceCell;

async fn encoder() -> Arc<Encoder> {
    static LOADED: OnceCell<Arc<Encoder>> = OnceCell::const_new();
    let model = Model::named("sentence-transformers/all-MiniLM-L6-v2");
    Arc::clone(LOADED.get_or_try_init(|| model.encoder(Duration::MAX)).await.unwrap())
}

/// Gives the texts the seqs from `first` on.
fn add(index: &TextIndex, first: u64, texts: &[&str]) {
    let text =
        |(seq, words): (u64, &&str)| Text { seq, scope: 0, words: (*words).into(), keys: vec![] };
    index.add((first..).zip(texts).map(text).collect(), format!("from {first}"));
}

async fn embed(index: &TextIndex, first: u64, texts: &[&str]) {
    let embedded = encoder().await.embed(texts.iter().map(|text| (*text).into()).collect()).await;
    index.add_vectors(&Vec::from_iter((first..).zip(embedded.unwrap()))).unwrap();
}

/// A saved index of the texts, with seqs from 1, all embedded.
async fn embedded_index(dir: &std::path::Path, texts: &[&str]) -> TextIndex {
    let index = reopened(dir).await;
    add(&index, 1, texts);
    embed(&index, 1, texts).await;
    index.save().unwrap();
    index
}

async fn reopened(dir: &std::path::Path) -> TextIndex {
    let index = TextIndex::open(dir).unwrap();
    index.use_model(encoder().await).unwrap();
    index
}

fn found(index: &TextIndex, query: &str) -> Vec<u64> {
    index.search(query, u64::MAX).unwrap().map(|hit| hit.seq).collect()
}
