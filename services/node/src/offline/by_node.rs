//! A running node's check and export of its own files, which it reads as an auditor would.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use deedlog_chain::{Checkpoint, Failure, Trust, Verified};
use deedlog_events::identity::Principal;
use deedlog_policy::access::Action;
use futures::Stream;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc};

use crate::offline::{self, History};
use crate::replay::{Report, Served};
use crate::{Error, Node, require};

/// Each reads the whole ledger, on a thread of its own.
static READERS: Semaphore = Semaphore::const_new(2);
/// How long a caller may leave a message untaken, before its turn goes to another.
const PATIENCE: Duration = Duration::from_secs(60);
const PROGRESS_ENTRIES: u64 = 4096;
const PIECE_BYTES: usize = 256 * 1024;

pub struct Progress {
    pub checked: u64,
    pub total: u64,
    /// In the last message.
    pub verdict: Option<Verdict>,
}

/// The report is that of a replay.
type Verdict = Result<(Verified, Option<Box<Report>>), Failure>;

impl Node {
    /// Verifies the data directory, or replays it. Dropping the stream ends the work.
    pub fn verify(
        self: &Arc<Self>,
        caller: &Principal,
        trust: Trust,
        replay: bool,
    ) -> Result<impl Stream<Item = Result<Progress, Error>> + use<>, Error> {
        require(caller, Action::ReadFacts)?;
        self.read_files(move |node, out| {
            // Read before the ledger, so that they cannot be ahead of it.
            let served = replay.then(|| Served::read(&node.dir.path().join("projections")));
            let (mut checked, mut total) = (0, 0);
            let outcome = History::in_directory(&node.dir).and_then(|history| {
                total = history.claim.checkpoint.size.0;
                let mut passed = || {
                    checked += 1;
                    match checked % PROGRESS_ENTRIES {
                        1 => out.send(Progress { checked, total, verdict: None }),
                        _ => Ok(()),
                    }
                };
                match served {
                    None => Ok((history.verify(trust, |_| Ok(passed()?))?, None)),
                    Some(served) => {
                        let (verified, report) =
                            history.replay(trust, served, None, || drop(passed()))?;
                        Ok((verified, Some(Box::new(report))))
                    }
                }
            });
            let verdict = match outcome {
                Err(offline::Error::Wrong(failure)) => Err(failure),
                other => Ok(other?),
            };
            Ok(out.send(Progress { checked, total, verdict: Some(verdict) })?)
        })
    }

    /// The bundle of the entries under `checkpoint`, or under the last one signed.
    pub fn export_bundle(
        self: &Arc<Self>,
        caller: &Principal,
        checkpoint: Option<Checkpoint>,
        with_content: bool,
    ) -> Result<impl Stream<Item = Result<Vec<u8>, Error>> + use<>, Error> {
        require(caller, if with_content { Action::ReadContent } else { Action::ReadFacts })?;
        self.read_files(move |node, out| {
            let mut history = History::in_directory(&node.dir)?;
            if let Some(checkpoint) = checkpoint {
                history.claim.checkpoint = checkpoint;
            }
            let mut pieces = BufWriter::with_capacity(PIECE_BYTES, out);
            history.export(&mut pieces, with_content, || ())?;
            Ok(pieces.flush()?)
        })
    }

    /// What `work` sends, for as long as the node runs.
    fn read_files<T: Send + 'static, W>(
        self: &Arc<Self>,
        work: W,
    ) -> Result<impl Stream<Item = Result<T, Error>> + use<T, W>, Error>
    where
        W: FnOnce(&Self, &Outlet<T>) -> Result<(), offline::Error> + Send + 'static,
    {
        let turn = READERS.try_acquire().map_err(|_| {
            Error::Busy("two checks or exports of the whole ledger are running; try again".into())
        })?;
        let (sender, receiver) = mpsc::channel(2);
        let (node, out) = (Arc::clone(self), Outlet(sender));
        let worker = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(&node, &out).map_err(|error| match error {
                offline::Error::Wrong(failure) => {
                    Error::Damaged(format!("the history does not verify: {failure}"))
                }
                other => Error::Failed(other.to_string()),
            })
        });
        let stopping = self.stopping.clone();
        Ok(async_stream::try_stream! {
            let mut receiver = receiver;
            while let Some(message) = tokio::select! {
                biased;
                () = stopping.cancelled() => Err(Error::Stopping),

                message = receiver.recv() => Ok(message),
            }? {
                yield message;
            }
            worker.await.map_err(|error| Error::Failed(error.to_string()))??;
        })
    }
}

/// Where a blocking thread sends to its caller.
struct Outlet<T>(mpsc::Sender<T>);

impl<T> Outlet<T> {
    fn send(&self, message: T) -> io::Result<()> {
        let sent = Handle::current().block_on(self.0.send_timeout(message, PATIENCE));
        sent.map_err(|_| io::Error::other("the caller stopped reading"))
    }
}

impl Write for &Outlet<Vec<u8>> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(PIECE_BYTES)];
        self.send(piece.to_vec()).map(|()| piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
