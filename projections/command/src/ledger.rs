//! The ledger as the subjects of a running node share it.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use deedlog_chain::{Checkpoint, Seq, VerifierKey};
use deedlog_events::Decoded;
use deedlog_store::{AppendError, CopyError, DataDir, Detail, Ledger, NewEvent, Stored};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::{Caller, Error, Pages, blocking};

const WATCHED_PAGE_ENTRIES: usize = 256;
const FEED_PAGE_ENTRIES: usize = 1024;

/// A handle on an open ledger. It reads as the [`Ledger`] itself, which asks nobody's role.
#[derive(Clone)]
pub struct SharedLedger(Arc<Shared>);

struct Shared {
    ledger: Ledger,
    dir: DataDir,
    stopping: CancellationToken,
    adopted: watch::Sender<()>,
}

impl Deref for SharedLedger {
    type Target = Ledger;

    fn deref(&self) -> &Ledger {
        &self.0.ledger
    }
}

impl SharedLedger {
    pub fn new(ledger: Ledger, dir: DataDir) -> Self {
        Self(Arc::new(Shared {
            ledger,
            dir,
            stopping: CancellationToken::new(),
            adopted: watch::Sender::default(),
        }))
    }

    pub fn dir(&self) -> &DataDir {
        &self.0.dir
    }

    /// Fires when the node begins to shut down.
    pub fn stopping(&self) -> &CancellationToken {
        &self.0.stopping
    }

    pub fn require_leader(&self) -> Result<(), Error> {
        if self.leads() { Ok(()) } else { Err(self.marks().refusal().into()) }
    }

    pub fn takes_writes(&self) -> bool {
        self.leads() && self.marks().failure.is_none() && !self.stopping().is_cancelled()
    }

    /// Returns once a write has failed, or the node follows or is stopping.
    pub async fn writes_end(&self) {
        while self.takes_writes() {
            let _ = tokio::time::timeout(Duration::from_secs(1), self.stopping().cancelled()).await;
        }
    }

    /// Waits for a follower to lead. False if the node will take no writes again.
    pub async fn writes_begin(&self) -> bool {
        self.stopping().run_until_cancelled(self.wait_for_role(true)).await;
        self.marks().failure.is_none() && !self.stopping().is_cancelled()
    }

    /// Starts `work` whenever the node begins to lead, and drops it when the node ceases to.
    pub async fn while_leading<F: Future<Output = ()>>(&self, mut work: impl FnMut() -> F) {
        loop {
            self.wait_for_role(true).await;
            let working = work();
            let deposed = self.wait_for_role(false);
            tokio::select! {
                () = deposed => {}
                () = async { working.await; std::future::pending().await } => {}
            }
        }
    }

    /// Returns once the event is synced, with its seq.
    pub async fn append_one(&self, actor: &str, event: NewEvent) -> Result<Seq, AppendError> {
        Ok(self.append(actor, vec![event]).await?[0].seq)
    }

    /// See [`Ledger::adopt`]. It also wakes whoever waits on [`Self::adopted_checkpoints`].
    pub fn adopt_checkpoint(
        &self,
        checkpoint: Checkpoint,
        trusted: Option<&VerifierKey>,
    ) -> Result<(), CopyError> {
        self.adopt(checkpoint, trusted)?;
        self.0.adopted.send_replace(());
        Ok(())
    }

    /// Changes each time that a follower takes a checkpoint of its leader's.
    pub fn adopted_checkpoints(&self) -> watch::Receiver<()> {
        self.0.adopted.subscribe()
    }

    /// The next entries after `seq`, for a feed that keeps its own place.
    pub async fn decoded_after(&self, seq: Seq) -> Result<Vec<Decoded>, Error> {
        let reader = self.reader().clone();
        blocking::spawn(move || {
            let page = reader.page(seq.next(), FEED_PAGE_ENTRIES, Detail::Facts)?;
            Ok(page.into_iter().map(|stored| stored.entry.into()).collect())
        })
        .await
    }

    /// Like [`Self::watch`], with facts alone. It begins at `from_seq`, or else with the next append.
    pub fn watch_decoded(&self, caller: &Caller, from_seq: Option<u64>) -> Pages<Decoded> {
        let from = from_seq.map_or(self.reader().head().next(), Seq);
        self.watch(caller, from, Detail::Facts, |stored| stored.entry.into())
    }

    /// Pages of entries from `from` on, for as long as the node runs and the caller's key stands.
    /// They are read from the ledger as the caller takes them, so a slow one costs no memory.
    pub fn watch<T: Send + 'static>(
        &self,
        caller: &Caller,
        from: Seq,
        detail: Detail,
        convert: fn(Stored) -> T,
    ) -> Pages<T> {
        let ledger = self.clone();
        let revoked = caller.revoked.clone();
        let mut next = from.max(Seq(1));
        Box::pin(async_stream::try_stream! {
            loop {
                tokio::select! {
                    biased;
                    () = ledger.stopping().cancelled() => Err(Error::Stopping),
                    () = revoked.cancelled() => Err(Error::Denied("the key was revoked".into())),
                    is_open = ledger.reader().wait_for(next) => is_open.then_some(()).ok_or(Error::Stopping),
                }?;
                let reader = ledger.reader().clone();
                let page: Vec<T> = blocking::spawn(move || {
                    let page = reader.page(next, WATCHED_PAGE_ENTRIES, detail)?;
                    Ok(page.into_iter().map(convert).collect())
                })
                .await?;
                next = Seq(next.0 + page.len() as u64);
                yield page;
            }
        })
    }
}
