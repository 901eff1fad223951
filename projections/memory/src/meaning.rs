//! Search by meaning. Texts are embedded behind the commits, which never wait for the model.

use std::sync::Arc;
use std::time::Duration;

use deedlog_chain::Seq;
use deedlog_command::{Blocking, Error};
use deedlog_embeddings::{Encoder, Model, ModelError};
use tokio::time::{sleep, timeout};

use super::index;
use crate::Memory;
use crate::caller::MemoryCaller;

/// How long a search waits for the model, from when its loading began.
pub(crate) const SEARCH_PATIENCE: Duration = Duration::from_secs(15);
const STATUS_PATIENCE: Duration = Duration::from_secs(5);
/// So that a busy ledger's texts are embedded together.
const GATHER: Duration = Duration::from_millis(50);
const RETRY_AFTER: Duration = Duration::from_secs(5);
const PAGE_TEXTS: usize = 1000;

/// How search by meaning stands. Without a model all is empty.
#[derive(Default)]
pub struct Embedding {
    pub model: Option<String>,
    /// The texts that are found only by their words.
    pub backlog: u64,
    pub problem: Option<String>,
}

impl Memory {
    /// Has memories found by meaning too. `model` is a Hugging Face model, or a folder's absolute path.
    /// Only the first call counts, and the work that it gives must be run.
    pub fn search_by_meaning(self: &Arc<Self>, model: &str) -> impl Future<Output = ()> + use<> {
        self.index.model.get_or_init(|| Model::named(model));
        Arc::clone(self).keep_embedding()
    }

    /// The backlog has every memory that was acknowledged before the call.
    pub async fn embedding(self: &Arc<Self>) -> Embedding {
        let Some(model) = self.index.model.get() else { return Embedding::default() };
        let problem = self.encoder(STATUS_PATIENCE).await.err().map(|error| error.to_string());
        let is_behind = !matches!(timeout(STATUS_PATIENCE, self.index_texts()).await, Ok(Ok(())));
        Embedding {
            model: Some(model.name().to_owned()),
            backlog: self.index.texts.backlog().max(is_behind.into()),
            problem: problem.or_else(|| self.index.embedding_failure.lock().clone()),
        }
    }

    /// The model, if there is one, once the index uses it.
    pub(crate) async fn encoder(
        self: &Arc<Self>,
        patience: Duration,
    ) -> Result<Option<Arc<Encoder>>, Error> {
        let Some(model) = self.index.model.get() else { return Ok(None) };
        let encoder = model.encoder(patience).await.map_err(failed)?;
        if !self.index.texts.has_model() {
            let encoder = Arc::clone(&encoder);
            self.blocking(|this| this.index.texts.use_model(encoder).map_err(index::failed))
                .await?;
        }
        Ok(Some(encoder))
    }

    async fn keep_embedding(self: Arc<Self>) {
        loop {
            // The model logs its own failures, and tries again when it sees fit.
            let Ok(Some(encoder)) = self.encoder(Duration::MAX).await else {
                sleep(RETRY_AFTER).await;
                continue;
            };
            let head = self.ledger.reader().head();
            let outcome = self.embed_page(&encoder).await;
            *self.index.embedding_failure.lock() = outcome.as_ref().err().map(ToString::to_string);
            match outcome {
                Ok(0) if !self.ledger.reader().wait_for(head.next()).await => return,
                Ok(0) => sleep(GATHER).await,
                Ok(_) => {}
                Err(_) => sleep(RETRY_AFTER).await,
            }
        }
    }

    /// Says how many texts it embedded.
    async fn embed_page(self: &Arc<Self>, encoder: &Arc<Encoder>) -> Result<usize, Error> {
        self.index_texts().await?;
        let read = |this: &Self| {
            // One text that cannot be read must not hold up the others.
            let mut failure = None;
            let waiting = this.index.texts.unembedded(PAGE_TEXTS).into_iter();
            let page = Encoder::page(waiting.filter_map(|seq| {
                let texts = index::texts_at(this.ledger.reader(), Seq(seq));
                Some((seq, index::words(texts.map_err(|error| failure = Some(error)).ok()??)))
            }));
            failure.filter(|_| page.0.is_empty()).map_or(Ok(page), Err)
        };
        let (seqs, texts) = self.blocking(read).await?;
        if seqs.is_empty() {
            return Ok(0);
        }
        let embedded =
            Vec::from_iter(seqs.into_iter().zip(encoder.embed(texts).await.map_err(failed)?));
        self.blocking(move |this| {
            this.index.texts.add_vectors(&embedded).map_err(index::failed)?;
            Ok(embedded.len())
        })
        .await
    }

    async fn index_texts(self: &Arc<Self>) -> Result<(), Error> {
        self.read(&MemoryCaller::owner(), |reader| {
            reader.index.catch_up(reader.rows, reader.ledger).map(drop)
        })
        .await
    }
}

fn failed(error: ModelError) -> Error {
    Error::Failed(error.to_string())
}
