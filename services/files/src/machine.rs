//! A machine's store together with its node: lists go to the ledger, and erasures come back.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use deedlog_client::Client;
use deedlog_client::proto::{
    ErasedFilesRequest, NewFileList, OpenFilesRequest, RecordFilesRequest,
};
use deedlog_config::Snapshots;
use deedlog_events::time;
use deedlog_seal::Key;
use prost::Message;
use serde_bytes::ByteBuf;

use crate::snapshot::LONGEST_OPEN_US;
use crate::{Ending, Error, FOLDER, Store, Watched};

/// Of the lists in one request. With one more of the largest size, it is within what a node takes.
const REQUEST_BYTES: usize = 4 * 1024 * 1024;
pub(crate) const MAX_LISTS: usize = 100;

#[derive(Clone)]
pub struct Machine {
    pub(crate) node: Client,
    pub(crate) store: Arc<Store>,
    erasure_seq: u64,
}

impl Machine {
    /// Makes the store, where there is none.
    pub async fn open(node: &Client, data: &Path, limits: Snapshots) -> Result<Self, Error> {
        let opened =
            Self::connect(node, data, move |data, key| Store::open(data, key, limits).map(Some));
        opened.await?.ok_or(Error::Missing)
    }

    /// None where this machine has kept no files for that node's ledger.
    pub async fn existing(
        node: &Client,
        data: &Path,
        limits: Snapshots,
    ) -> Result<Option<Self>, Error> {
        if !data.join(FOLDER).exists() {
            return Ok(None);
        }
        Self::connect(node, data, move |data, key| Store::existing(data, key, limits)).await
    }

    async fn connect(
        node: &Client,
        data: &Path,
        open: impl FnOnce(&Path, &Key) -> Result<Option<Store>, Error> + Send + 'static,
    ) -> Result<Option<Self>, Error> {
        let answer = node.open_files(OpenFilesRequest {}).await?;
        let key = Key::from_bytes(answer.key[..].try_into().map_err(|_| Error::Damaged)?);
        let data: PathBuf = data.to_owned();
        let store = blocking(move || open(&data, &key)).await?;
        Ok(store.map(|store| Self {
            node: node.clone(),
            store: Arc::new(store),
            erasure_seq: answer.erasure_seq,
        }))
    }

    pub fn store_id(&self) -> deedlog_events::Id {
        self.store.id()
    }

    pub(crate) async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let store = Arc::clone(&self.store);
        blocking(move || work(&store)).await
    }

    /// Notes the state before a call. What was left out for lack of room is stored once older runs have gone.
    pub async fn begin(&self, watched: Watched) -> Result<(), Error> {
        let deadline = Instant::now() + self.store.limits.max_time();
        let again = watched.clone();
        self.with_store(move |store| store.begin(&watched, deadline)).await?;
        if self.make_room(&again.run, deadline).await? && Instant::now() < deadline {
            self.with_store(move |store| store.begin(&again, deadline)).await?;
        }
        Ok(())
    }

    /// Notes the state after the calls that have ended. Their lists wait for [`Self::catch_up`].
    pub async fn end(&self, run: &str, ending: Ending) -> Result<(), Error> {
        let deadline = Instant::now() + self.store.limits.max_time();
        let run = run.to_owned();
        self.with_store(move |store| store.end(&run, &ending, deadline)).await
    }

    /// Records the run's lists that wait, and carries out the erasures that do, even where the first fails.
    pub async fn catch_up(&self, run: &str) -> Result<(), Error> {
        let sent = self.send(run).await;
        sent.and(self.follow_erasures().await)
    }

    /// Records the lists that wait. That of a held call is kept only once the node knows that the call has run.
    async fn send(&self, run: &str) -> Result<(), Error> {
        let run = run.to_owned();
        let unsent = self.with_store(move |store| store.unsent(&run)).await?;
        if unsent.is_empty() {
            return Ok(());
        }
        let sent: Vec<String> = unsent.iter().map(|list| list.id.clone()).collect();
        let unwanted = self.record(unsent).await?;
        self.with_store(move |store| store.note_sent(&sent, &unwanted)).await
    }

    /// Gives the ids of those that the ledger does not keep.
    pub(crate) async fn record(&self, lists: Vec<NewFileList>) -> Result<Vec<String>, Error> {
        let mut unwanted = Vec::new();
        let mut lists = lists.into_iter().peekable();
        while lists.peek().is_some() {
            let mut request =
                RecordFilesRequest { token: self.store.token.clone(), ..Default::default() };
            let mut bytes = 0;
            while let Some(list) =
                lists.next_if(|_| bytes < REQUEST_BYTES && request.lists.len() < MAX_LISTS)
            {
                bytes += list.encoded_len();
                request.lists.push(list);
            }
            unwanted.extend(self.node.record_files(request).await?.unwanted);
        }
        Ok(unwanted)
    }

    /// Carries out the erasures that the ledger has had since this machine last connected.
    pub async fn follow_erasures(&self) -> Result<(), Error> {
        let mut through_seq = self.with_store(Store::erased_through).await?;
        let request =
            |through_seq| ErasedFilesRequest { token: self.store.token.clone(), through_seq };
        while through_seq != self.erasure_seq {
            let erased = self.node.find_erased_files(request(through_seq)).await?;
            through_seq = erased.through_seq;
            if !erased.list_ids.is_empty() {
                self.with_store(move |store| store.erase(&erased.list_ids)).await?;
                self.node.clear_files(request(through_seq)).await?;
            }
            self.with_store(move |store| store.set_erased_through(through_seq)).await?;
            if through_seq > self.erasure_seq {
                break;
            }
        }
        Ok(())
    }
}

/// A list waits in the store until the node has it, so none is lost while the node is away.
impl Store {
    pub(crate) fn queue(&self, list: &NewFileList, run: &str) -> Result<(), Error> {
        let body = self.seal(&ByteBuf::from(list.encode_to_vec()));
        self.execute(
            "INSERT INTO unsent VALUES (?, ?, ?, ?)",
            (&list.id, run, time::now_us(), body),
        )
    }

    /// Those of this run, and those whose own run has not come back for them.
    fn unsent(&self, run: &str) -> Result<Vec<NewFileList>, Error> {
        let waiting = "SELECT body FROM unsent WHERE run = ? OR time_us < ? ORDER BY rowid";
        let rows = self.select(waiting, (run, time::now_us() - LONGEST_OPEN_US))?;
        let bodies = rows.into_iter().flat_map(|(body,)| self.unseal::<ByteBuf>(body));
        Ok(bodies.flat_map(|body| NewFileList::decode(body.as_slice())).collect())
    }

    /// An unwanted list may be of a call that was erased before its end, so its files go at once.
    fn note_sent(&self, sent: &[String], unwanted: &[String]) -> Result<(), Error> {
        self.erase(unwanted)?;
        self.write_unsynced(|| {
            sent.iter().try_for_each(|id| self.execute("DELETE FROM unsent WHERE list = ?", [id]))
        })
    }
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(std::io::Error::other)?
}
