//! Search by meaning. Texts are embedded behind the commits, which never wait for the model.

use std::sync::Arc;
use std::time::Duration;

use deedlog_chain::Seq;
use deedlog_events::identity::Principal;
use deedlog_search::{Encoder, Model};
use tokio::time::{sleep, timeout};

use super::{Asker, Identity, index};
use crate::{Error, Node};

/// How long a search waits for the model, from when its loading began.
pub(super) const SEARCH_PATIENCE: Duration = Duration::from_secs(15);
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

impl Node {
    /// Has memories found by meaning too. `model` is a Hugging Face model, or a folder's absolute path.
    /// This returns at once, and only the first call counts.
    pub async fn search_by_meaning(self: &Arc<Self>, model: &str) {
        if self.memory.index.model.set(Model::named(model)).is_ok() {
            self.tasks.lock().await.spawn(Arc::clone(self).keep_embedding());
        }
    }

    /// The backlog has every memory that was acknowledged before the call.
    pub async fn embedding(self: &Arc<Self>) -> Embedding {
        let Some(model) = self.memory.index.model.get() else { return Embedding::default() };
        let problem = self.encoder(STATUS_PATIENCE).await.err().map(|error| error.to_string());
        let is_behind = !matches!(timeout(STATUS_PATIENCE, self.index_texts()).await, Ok(Ok(())));
        Embedding {
            model: Some(model.name().to_owned()),
            backlog: self.memory.index.texts.backlog().max(is_behind.into()),
            problem: problem.or_else(|| self.memory.index.embedding_failure.lock().clone()),
        }
    }

    /// The model, if there is one, once the index uses it.
    pub(super) async fn encoder(
        self: &Arc<Self>,
        patience: Duration,
    ) -> Result<Option<Arc<Encoder>>, Error> {
        let Some(model) = self.memory.index.model.get() else { return Ok(None) };
        let encoder = model.encoder(patience).await.map_err(failed)?;
        if !self.memory.index.texts.has_model() {
            let encoder = Arc::clone(&encoder);
            self.blocking(|node| node.memory.index.texts.use_model(encoder).map_err(index::failed))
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
            let head = self.reader().head();
            let outcome = self.embed_page(&encoder).await;
            *self.memory.index.embedding_failure.lock() =
                outcome.as_ref().err().map(ToString::to_string);
            match outcome {
                Ok(0) if !self.reader().wait_for(head.next()).await => return,
                Ok(0) => sleep(GATHER).await,
                Ok(_) => {}
                Err(_) => sleep(RETRY_AFTER).await,
            }
        }
    }

    /// Says how many texts it embedded.
    async fn embed_page(self: &Arc<Self>, encoder: &Arc<Encoder>) -> Result<usize, Error> {
        self.index_texts().await?;
        let read = |node: &Self| {
            // One text that cannot be read must not hold up the others.
            let mut failure = None;
            let waiting = node.memory.index.texts.unembedded(PAGE_TEXTS).into_iter();
            let page = Encoder::page(waiting.filter_map(|seq| {
                let texts = index::texts_at(node.reader(), Seq(seq));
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
        self.blocking(move |node| {
            node.memory.index.texts.add_vectors(&embedded).map_err(index::failed)?;
            Ok(embedded.len())
        })
        .await
    }

    async fn index_texts(self: &Arc<Self>) -> Result<(), Error> {
        let owner = Arc::new(Asker::new(&Principal::owner(), Identity::default())?);
        self.at_desk(&owner, |desk| desk.index.catch_up(desk.rows, desk.ledger).map(drop)).await
    }
}

fn failed(error: deedlog_search::ModelError) -> Error {
    Error::Failed(error.to_string())
}
