//! Erasure and holds, and the stores of files: the node's own, and those on agents' machines.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use deedlog_chain::Seq;
use deedlog_command::{Blocking, Caller, Error, new_event, require};
use deedlog_events::files::{self, FilesCleared, FilesDropped};
use deedlog_events::{Id, call};
use deedlog_files::{Store, store_id};
use deedlog_policy::access::Action;
use deedlog_proto::{
    ErasedFilesRequest, ErasedFilesResponse, EvictFilesRequest, EvictFilesResponse,
    OpenFilesRequest, OpenFilesResponse, RecordFilesResponse,
};
use deedlog_undo::files::view::{self, StoreStanding};

use super::{Erasure, lookup};

const LISTS_A_PAGE: usize = 10_000;

/// Those who make calls have a store, and those who read content may see its diffs.
fn require_store_user(caller: &Caller) -> Result<(), Error> {
    require(caller, Action::ReportAgents).or_else(|_| require(caller, Action::ReadContent))
}

pub(super) fn failed(error: deedlog_files::Error) -> Error {
    Error::Failed(error.to_string())
}

impl Erasure {
    pub async fn open_files(
        &self,
        caller: &Caller,
        _: OpenFilesRequest,
    ) -> Result<OpenFilesResponse, Error> {
        require_store_user(caller)?;
        Ok(OpenFilesResponse {
            key: self.ledger.files_key()?.as_bytes().to_vec().into(),
            erasure_seq: self.last_erasure()?.0,
        })
    }

    /// A hold on any of the calls keeps the whole run.
    pub async fn evict_files(
        self: &Arc<Self>,
        caller: &Caller,
        request: EvictFilesRequest,
    ) -> Result<EvictFilesResponse, Error> {
        require(caller, Action::ReportAgents)?;
        let run_id = Error::parse("run_id", &request.run_id)?;
        let _erasure_guard = self.lock().await;
        let held = self.held().await?;
        let is_held = self.blocking(move |this| {
            for id in request.call_ids.iter().filter(|_| !held.is_empty()) {
                let seqs = this.ledger.reader().stream(&call::stream(id), Seq(1), usize::MAX)?;
                if held.iter().any(|(_, held)| seqs.iter().any(|seq| held.contains(*seq))) {
                    return Ok(true);
                }
            }
            Ok(false)
        });
        let is_held = is_held.await?;
        if !is_held {
            let dropped = FilesDropped { store: store_id(&request.token), run_id };
            self.ledger.append_one(&caller.name, new_event(files::STREAM, &dropped)).await?;
        }
        Ok(EvictFilesResponse { is_held })
    }

    /// It goes back to what the ledger has the store's word for, since either may have been restored from a backup.
    pub async fn find_erased_files(
        &self,
        caller: &Caller,
        request: ErasedFilesRequest,
    ) -> Result<ErasedFilesResponse, Error> {
        require_store_user(caller)?;
        let store = store_id(&request.token);
        let last = self.last_erasure()?;
        let lists = self.runs.view().query(move |rows| {
            let cleared =
                view::standing(rows, &store)?.map(|known| known.cleared).unwrap_or_default();
            view::erased_lists(rows, &store, cleared.min(Seq(request.through_seq)), LISTS_A_PAGE)
        });
        let (erasures, list_ids): (Vec<Seq>, _) = lists.await?.into_iter().unzip();
        let newest = erasures.last().copied().unwrap_or_default();
        let through = if erasures.len() < LISTS_A_PAGE { last.max(newest) } else { newest };
        Ok(ErasedFilesResponse { list_ids, through_seq: through.0 })
    }

    pub async fn clear_files(
        &self,
        caller: &Caller,
        request: ErasedFilesRequest,
    ) -> Result<RecordFilesResponse, Error> {
        require_store_user(caller)?;
        let cleared = FilesCleared {
            store: store_id(&request.token),
            through: self.last_erasure()?.min(Seq(request.through_seq)),
        };
        self.ledger.append_one(&caller.name, new_event(files::STREAM, &cleared)).await?;
        Ok(RecordFilesResponse::default())
    }

    /// The stores on other machines that have yet to carry out an erasure. Nothing waits for them.
    pub async fn stores_owing(self: &Arc<Self>) -> Result<Vec<String>, Error> {
        if self.last_erasure()? == Seq(0) {
            return Ok(Vec::new());
        }
        let mut stores = self.runs.view().query(view::stores).await?;
        stores.retain(|store| store.cleared < store.erased);
        if !stores.is_empty() {
            let own: Option<Id> =
                self.blocking(|this| Ok(this.own_store()?.map(|store| store.id()))).await?;
            stores.retain(|store| Some(&store.store) != own.as_ref());
        }
        let describe = |StoreStanding { store, actor, .. }| {
            format!("the store of files {store} on {actor}'s machine, until it next connects")
        };
        Ok(stores.into_iter().map(describe).collect())
    }

    /// Carries out every recorded erasure in the store of this data directory.
    pub(super) async fn erase_own_files(self: &Arc<Self>) -> Result<(), Error> {
        let last = self.last_erasure()?;
        let opened = self.blocking(move |this| {
            let store = if last == Seq(0) { None } else { this.own_store()? };
            store.map(|store| Ok((Seq(store.erased_through().map_err(failed)?), store))).transpose()
        });
        let Some((through, store)) = opened.await?.filter(|(through, _)| *through != last) else {
            return Ok(());
        };
        let id = store.id();
        let lists = self
            .runs
            .view()
            .query(move |rows| view::erased_lists(rows, &id, through, usize::MAX))
            .await?;
        let lists: Vec<String> = lists.into_iter().map(|(_, list)| list).collect();
        self.blocking(move |_| {
            store.erase(&lists).and_then(|()| store.set_erased_through(last.0)).map_err(failed)
        })
        .await
    }

    pub(super) fn own_store(&self) -> Result<Option<Store>, Error> {
        let data = self.ledger.dir().path();
        // A follower that has no signing key has had no calls of its own.
        let key = data
            .join(deedlog_files::FOLDER)
            .exists()
            .then(|| self.ledger.files_key().ok())
            .flatten();
        key.map_or(Ok(None), |key| Store::existing(data, &key, Default::default()).map_err(failed))
    }

    fn last_erasure(&self) -> Result<Seq, Error> {
        let known = Seq(self.last_erasure.load(Ordering::Relaxed));
        let last = lookup::last_erasure(self.ledger.reader(), known)?;
        self.last_erasure.store(last.0, Ordering::Relaxed);
        Ok(last)
    }
}
