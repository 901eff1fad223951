//! Keeps every view at the ledger's head, and makes queries wait for it.

use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use deedlog_chain::Seq;
use deedlog_events::Decoded;
use deedlog_store::{Detail, Reader, Stored};
use rayon::prelude::*;
use tokio::sync::Notify;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use crate::{Fold, View, ViewError};

const PAGE_ENTRIES: usize = 8192;
/// From this many entries on, a page is worth a second thread.
const LONG_PAGE: u64 = 1024;
/// While no query waits, entries gather for this long, so that folds stay off the path of appends.
const GATHER: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(1);
/// How long a query waits for a view that is being rebuilt.
const QUERY_WAIT: Duration = Duration::from_secs(60);

pub struct Runner {
    views: Vec<Arc<View>>,
    ledger: Reader,
    wanted: Notify,
}

impl Runner {
    pub fn open(
        dir: &Path,
        ledger: Reader,
        folds: &[&'static Fold],
    ) -> Result<Arc<Self>, ViewError> {
        let views = folds.iter().map(|fold| View::open(dir, fold, &ledger).map(Arc::new));
        let views = views.collect::<Result<_, _>>()?;
        Ok(Arc::new(Self { views, ledger, wanted: Notify::new() }))
    }

    pub fn views(&self) -> impl Iterator<Item = &Arc<View>> {
        self.views.iter()
    }

    pub(crate) fn head(&self) -> Seq {
        self.ledger.head()
    }

    /// Folds new entries as they come, until it is dropped.
    pub async fn run(self: Arc<Self>) {
        loop {
            let runner = Arc::clone(&self);
            let pause = match spawn_blocking(move || runner.step()).await {
                Ok(Ok(true)) => continue,
                Ok(Ok(false)) => GATHER,
                _ => RETRY,
            };
            let next = self.views().map(|view| view.seq()).min().unwrap_or_default().next();
            let gathered = async {
                self.ledger.wait_for(next).await;
                sleep(pause).await;
            };
            tokio::select! {
                () = self.wanted.notified() => {}
                () = gathered => {}
            }
        }
    }

    /// Folds a page into each view that is behind. Says whether there was a long way to go.
    pub fn step(&self) -> Result<bool, ViewError> {
        let head = self.ledger.head();
        let behind = || self.views().filter(|view| view.seq() < head);
        let far_behind =
            behind().find(|view| view.fold.is_costly && view.seq().0 + LONG_PAGE < head.0);
        match far_behind.and_then(|view| self.page(view.seq().next()).ok()) {
            None => self.advance(behind(), &[])?,
            Some(page) => thread::scope(|scope| {
                let cheap = scope
                    .spawn(|| self.advance(behind().filter(|view| !view.fold.is_costly), &page));
                let costly = self.advance(behind().filter(|view| view.fold.is_costly), &page);
                cheap.join().expect("a fold does not panic").and(costly)
            })?,
        }
        Ok(behind().next().is_some())
    }

    fn page(&self, from: Seq) -> Result<Vec<Decoded>, ViewError> {
        let page = self.ledger.page(from, PAGE_ENTRIES, Detail::Facts)?;
        let decode = |stored: Stored| Decoded::from(stored.entry);
        if (page.len() as u64) < LONG_PAGE {
            return Ok(page.into_iter().map(decode).collect());
        }
        Ok(page.into_par_iter().map(decode).collect())
    }

    /// Folds a page into each of `views`: `at_hand`, if that holds its next entry.
    fn advance<'a>(
        &self,
        views: impl Iterator<Item = &'a Arc<View>>,
        at_hand: &[Decoded],
    ) -> Result<(), ViewError> {
        let mut read = Vec::new();
        let mut first_failure = None;
        for view in views {
            let mut advance = || {
                let from = view.seq().next();
                // Views that are less than a page apart share one, and from then on keep in step.
                for page in [at_hand, &read] {
                    if let Ok(place) = page.binary_search_by_key(&from, |entry| entry.record.seq) {
                        return view.apply(&page[place..]);
                    }
                }
                read = self.page(from)?;
                view.apply(&read)
            };
            let was_stuck = view.progress.borrow().stuck.is_some();
            let failure = match advance() {
                Ok(()) => continue,
                // The view's own files are at fault. If a fresh start fails too, so is the disk.
                Err(ViewError::Damaged(_)) if view.seq() > Seq(0) && view.reset().is_ok() => {
                    continue;
                }
                Err(failure) => failure,
            };
            if !was_stuck {
                tracing::error!(view = view.name(), error = %failure, "a projection cannot go on");
            }
            view.progress.send_modify(|progress| progress.stuck = Some(failure.clone()));
            first_failure.get_or_insert(failure);
        }
        first_failure.map_or(Ok(()), Err)
    }

    /// Waits until `view` has folded entry `seq`.
    pub async fn reach(&self, view: &View, seq: Seq) -> Result<(), ViewError> {
        if view.seq() >= seq {
            return Ok(());
        }
        self.wanted.notify_one();
        let mut progress = view.progress.subscribe();
        match timeout(
            QUERY_WAIT,
            progress.wait_for(|progress| progress.seq >= seq || progress.stuck.is_some()),
        )
        .await
        {
            Ok(Ok(progress)) if progress.seq >= seq => Ok(()),
            Ok(Ok(progress)) => {
                Err(progress.stuck.clone().unwrap_or(ViewError::Behind(view.name())))
            }
            _ => Err(ViewError::Behind(view.name())),
        }
    }
}
