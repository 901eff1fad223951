//! Ranks a gateway's tools or docs: a collection that is built anew whenever it changes. A vector
//! is known by the hash of its text, so only what changed is embedded again.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use deedlog_embeddings::{Encoder, Model, ModelError};
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;
use tokio::task::{AbortHandle, spawn_blocking};
use tokio::time::{Instant, timeout_at};

use crate::vectors::Vectors;
use crate::{Hit, SearchError, ToolIndex, ToolText, analyzer, ranking};

/// How long searches wait for the model and the vectors, from when the work on them began.
const PATIENCE: Duration = Duration::from_secs(15);

pub struct Entry {
    pub words: ToolText,
    /// What the model reads.
    pub meaning: String,
}

pub struct Collection {
    words: ToolIndex,
    /// Each entry's text for the model, and its hash.
    meanings: Vec<(u64, String)>,
}

pub struct Ranked {
    /// Positions in the collection with their scores, the best first. The caller filters, and then cuts.
    pub hits: Vec<(usize, f32)>,
    /// Why some or all were ranked by their words alone.
    pub warning: Option<String>,
}

pub struct Ranker {
    model: Option<Arc<Model>>,
    vectors: Arc<Store>,
    job: Mutex<Option<Job>>,
}

type Store = LazyLock<RwLock<Vectors>, Box<dyn FnOnce() -> RwLock<Vectors> + Send>>;

/// The embedding of one collection with one model.
struct Job {
    of: (Weak<Collection>, [u8; 32]),
    deadline: Instant,
    /// It closes when the work ends.
    running: watch::Receiver<()>,
    task: AbortHandle,
}

impl Entry {
    /// The model reads the name as words, and then `purpose`.
    pub fn of_tool(words: ToolText, purpose: &str) -> Self {
        Self { meaning: format!("{}: {purpose}", analyzer::spaced(&words.name)), words }
    }
}

impl Collection {
    pub fn new(entries: impl IntoIterator<Item = Entry>) -> Result<Arc<Self>, SearchError> {
        let mut meanings = Vec::new();
        let words = ToolIndex::new(entries.into_iter().map(|Entry { words, meaning }| {
            let hash = blake3::hash(meaning.as_bytes());
            meanings.push((u64::from_le_bytes(hash.as_bytes().as_chunks().0[0]), meaning));
            words
        }))?;
        Ok(Arc::new(Self { words, meanings }))
    }

    fn rank(&self, query: &str, model: Option<(&Encoder, &Store)>) -> Result<Ranked, SearchError> {
        let (terms, matches) = self.words.matches(query)?;
        let mut likenesses = None;
        let mut warning = None;
        match model.map(|(encoder, vectors)| (encoder.probe(query, terms.rarity()), vectors)) {
            None => {}
            Some((Err(error), _)) => warning = Some(by_words_alone(&error)),
            Some((Ok(probe), vectors)) => {
                let by_hash = vectors.read().compare(&probe).into_iter().map(|hit| (hit.seq, hit));
                let by_hash: HashMap<u64, Hit> = by_hash.collect();
                let place = |(seq, (hash, _)): (u64, &(u64, String))| {
                    by_hash.get(hash).map(|hit| Hit { seq, ..*hit })
                };
                let hits: Vec<Hit> = (0..).zip(&self.meanings).filter_map(place).collect();
                // It gives no count, since the caller may not see them all.
                warning = (hits.len() < self.meanings.len())
                    .then(|| "some are not embedded yet, and count by their words alone".into());
                likenesses = Some(hits);
            }
        }
        let hits = ToolIndex::in_order(ranking::combine(&terms, matches, likenesses));
        Ok(Ranked { hits, warning })
    }
}

impl Ranker {
    /// `file` keeps the vectors between runs. Nothing is loaded until the first search.
    pub fn new(model: Option<&str>, file: PathBuf) -> Self {
        Self {
            model: model.map(Model::named),
            vectors: Arc::new(Store::new(Box::new(|| RwLock::new(Vectors::open(file))))),
            job: Mutex::default(),
        }
    }

    pub async fn search(
        &self,
        collection: &Arc<Collection>,
        query: &str,
    ) -> Result<Ranked, SearchError> {
        self.search_part(collection, collection, query).await
    }

    /// Ranks some of the entries of `whole`, so that the rest have no effect on the scores.
    pub async fn search_part(
        &self,
        whole: &Arc<Collection>,
        collection: &Arc<Collection>,
        query: &str,
    ) -> Result<Ranked, SearchError> {
        let Some(model) = &self.model else { return collection.rank(query, None) };
        let encoder = match model.encoder(PATIENCE).await {
            Ok(encoder) => encoder,
            Err(error) => {
                let warning = Some(by_words_alone(&error));
                return Ok(Ranked { warning, ..collection.rank(query, None)? });
            }
        };
        let (deadline, mut running) = self.job_for(whole, &encoder);
        let _ = timeout_at(deadline, running.changed()).await;
        let collection = Arc::clone(collection);
        let vectors = Arc::clone(&self.vectors);
        let query = query.to_owned();
        spawn_blocking(move || collection.rank(&query, Some((&encoder, &vectors))))
            .await
            .map_err(|error| SearchError::InternalError(error.to_string()))?
    }

    fn job_for(
        &self,
        collection: &Arc<Collection>,
        encoder: &Arc<Encoder>,
    ) -> (Instant, watch::Receiver<()>) {
        let mut job = self.job.lock();
        let of = (Arc::downgrade(collection), *encoder.fingerprint());
        if let Some(outdated) = job.take_if(|job| !job.of.0.ptr_eq(&of.0) || job.of.1 != of.1) {
            outdated.task.abort();
        }
        let job = job.get_or_insert_with(|| {
            let (ended, running) = watch::channel(());
            let work =
                embed(Arc::clone(collection), Arc::clone(encoder), Arc::clone(&self.vectors));
            let task = tokio::spawn(async move {
                if let Err(error) = work.await {
                    tracing::warn!("{}", by_words_alone(&error));
                }
                drop(ended);
            });
            Job { of, deadline: Instant::now() + PATIENCE, running, task: task.abort_handle() }
        });
        (job.deadline, job.running.clone())
    }
}

/// Leaves in `vectors` those of the collection, and no others.
async fn embed(
    collection: Arc<Collection>,
    encoder: Arc<Encoder>,
    vectors: Arc<Store>,
) -> Result<(), ModelError> {
    let mut missing: HashMap<u64, &String> =
        collection.meanings.iter().map(|(hash, text)| (*hash, text)).collect();
    {
        let mut vectors = vectors.write();
        vectors.fit(&encoder);
        vectors.retain(|hash| missing.contains_key(&hash));
        let present: HashSet<u64> = vectors.keys().collect();
        missing.retain(|hash, _| !present.contains(hash));
    }
    let mut missing = missing.into_iter();
    loop {
        let store = Arc::clone(&vectors);
        if let Ok(Err(error)) = spawn_blocking(move || store.write().save()).await {
            tracing::debug!(%error, "cannot keep the vectors for the next run");
        }
        let (hashes, texts) =
            Encoder::page(missing.by_ref().map(|(hash, text)| (hash, text.clone())));
        if hashes.is_empty() {
            return Ok(());
        }
        let embedded = encoder.embed(texts).await?;
        let mut vectors = vectors.write();
        hashes.into_iter().zip(&embedded).for_each(|(hash, text)| vectors.add(hash, 0, text));
    }
}

fn by_words_alone(error: &ModelError) -> String {
    format!("{error}; search goes by words alone")
}
