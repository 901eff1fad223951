//! A running node's check and export of its own files, which it reads as an auditor would.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;
use std::time::Duration;

use deedlog_activity::Activity;
use deedlog_chain::{Checkpoint, Failure, Passed, Slice, Trust, Verified};
use deedlog_command::{Caller, Error, Pages, SharedLedger, given, require, require_role};
use deedlog_engine::Fold;
use deedlog_events::time;
use deedlog_policy::access::Action;
use deedlog_proto::{
    BundlePiece, ExportBundleRequest, ReplayFinding, Replayed, ReportRequest, ReportResponse,
    Verdict, VerifyProgress, VerifyRequest,
};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, mpsc};

use crate::Proofs;
use crate::history::{self, History, slice_of};
use crate::replay::{Findings, Report, Served};
use crate::report::{CallAccount, scoped_page};

/// Each reads the whole ledger, on a thread of its own.
static READERS: Semaphore = Semaphore::const_new(2);
/// How long a caller may leave a message untaken, before its turn goes to another.
const PATIENCE: Duration = Duration::from_secs(60);
const PROGRESS_ENTRIES: u64 = 4096;
const PIECE_BYTES: usize = 256 * 1024;

const MAX_FINDINGS: usize = 1000;
const SCOPED_EXPORT: &str = "this key has scopes, and a bundle shows everyone's facts. For the calls within its scopes, `deedlog replay --report` and `deedlog receipt` work";

pub struct Evidence {
    ledger: SharedLedger,
    proofs: Arc<Proofs>,
    activity: Arc<Activity>,
    folds: &'static [&'static Fold],
}

impl Evidence {
    /// A replay compares the views of `folds`.
    pub fn new(
        ledger: SharedLedger,
        proofs: Arc<Proofs>,
        activity: Arc<Activity>,
        folds: &'static [&'static Fold],
    ) -> Arc<Self> {
        Arc::new(Self { ledger, proofs, activity, folds })
    }

    /// Verifies the data directory, or replays it. Dropping the stream ends the work.
    pub async fn verify(
        self: &Arc<Self>,
        caller: &Caller,
        request: VerifyRequest,
    ) -> Result<Pages<VerifyProgress>, Error> {
        let trust = Trust {
            key: Error::parse_optional("verifier_key:", given(request.verifier_key.trim()))?,
            earlier: Error::parse_optional("checkpoint:", given(&request.checkpoint))?,
        };
        require(caller, Action::ReadFacts)?;
        self.read_files(move |this, out| {
            // Read before the ledger, so that they cannot be ahead of it.
            let served = request
                .replay
                .then(|| Served::read(&this.ledger.dir().path().join("projections"), this.folds));
            let mut checked = 0;
            let mut total = 0;
            let outcome = History::in_directory(this.ledger.dir()).and_then(|history| {
                total = history.claim.checkpoint.size.0;
                let mut tell_at = 0;
                let mut passed = |passed: Passed<'_>| {
                    checked += passed.count();
                    if checked <= tell_at {
                        return Ok(());
                    }
                    tell_at = checked + PROGRESS_ENTRIES;
                    out.send(VerifyProgress { checked, total, verdict: None })
                };
                match served {
                    None => Ok((history.verify(trust, |part| Ok(passed(part)?))?, None)),
                    Some(served) => {
                        let (verified, report) =
                            history.replay(trust, served, None, None, |part| {
                                passed(part).map_err(Failure::unread)
                            })?;
                        Ok((verified, Some(report)))
                    }
                }
            });
            let verdict = match outcome {
                Err(history::Error::Wrong(failure)) => failed(&failure, checked),
                other => passed(other?),
            };
            Ok(out.send(VerifyProgress { checked, total, verdict: Some(verdict) })?)
        })
    }

    /// The history up to a fresh checkpoint, or a slice of it, as a bundle in pieces.
    pub async fn export_bundle(
        self: &Arc<Self>,
        caller: &Caller,
        request: ExportBundleRequest,
    ) -> Result<Pages<BundlePiece>, Error> {
        let with_content = !request.omit_content;
        let slice = slice_of(&request.filter.unwrap_or_default())?;
        let saved: Option<Checkpoint> =
            Error::parse_optional("checkpoint:", given(&request.checkpoint))?;
        require_role(caller, if with_content { Action::ReadContent } else { Action::ReadFacts })?;
        require(caller, Action::ReadFacts).map_err(|_| Error::Denied(SCOPED_EXPORT.into()))?;
        // A node that can sign no more still exports what it has signed.
        let checkpoint = self.proofs.stamped(caller).await.ok();
        self.read_files(move |this, out| {
            let mut history = History::in_directory(this.ledger.dir())?;
            if let Some((checkpoint, _)) = checkpoint {
                history.claim.checkpoint = checkpoint;
            }
            if let Some(slice) = slice {
                history = history.sliced(slice, saved.as_ref())?;
            }
            let mut pieces = BufWriter::with_capacity(PIECE_BYTES, out);
            history.export(&mut pieces, with_content, |_| ())?;
            Ok(pieces.flush()?)
        })
    }

    /// What the activity view has of the calls that the caller sees.
    pub async fn report(
        &self,
        caller: &Caller,
        request: ReportRequest,
    ) -> Result<ReportResponse, Error> {
        let about = slice_of(&request.filter.clone().unwrap_or_default())?.unwrap_or_default();
        let calls = self.activity.gather(caller, request.filter, CallAccount::add).await?;
        let times = [("start_time", about.start_time), ("end_time", about.end_time)];
        let times = times
            .into_iter()
            .filter_map(|(name, time_us)| Some((name.to_owned(), time::format(time_us?))));
        let described = Slice { filter: about.filter.into_iter().chain(times).collect(), ..about }
            .describe_filter();
        Ok(ReportResponse {
            html: scoped_page(&caller.name, &described, &calls),
            calls: calls.count,
        })
    }

    /// What `work` sends, for as long as the node runs.
    fn read_files<T: Send + 'static, W>(self: &Arc<Self>, work: W) -> Result<Pages<T>, Error>
    where
        W: FnOnce(&Self, &BlockingSender<T>) -> Result<(), history::Error> + Send + 'static,
    {
        let turn = READERS.try_acquire().map_err(|_| {
            Error::Busy("two checks or exports of the whole ledger are running; try again".into())
        })?;
        let (sender, receiver) = mpsc::channel(2);
        let this = Arc::clone(self);
        let out = BlockingSender(sender);
        let worker = tokio::task::spawn_blocking(move || {
            let _turn = turn;
            work(&this, &out).map_err(|error| match error {
                history::Error::Wrong(failure) => {
                    Error::Damaged(format!("the history does not verify: {failure}"))
                }
                other => Error::Failed(other.to_string()),
            })
        });
        let stopping = self.ledger.stopping().clone();
        Ok(Box::pin(async_stream::try_stream! {
            let mut receiver = receiver;
            while let Some(message) = tokio::select! {
                biased;
                () = stopping.cancelled() => Err(Error::Stopping),

                message = receiver.recv() => Ok(message),
            }? {
                yield vec![message];
            }
            worker.await.map_err(|error| Error::Failed(error.to_string()))??;
        }))
    }
}

/// For a history whose chain holds. The report is that of a replay.
fn passed((verified, report): (Verified, Option<Report>)) -> Verdict {
    Verdict {
        ok: report.as_ref().is_none_or(Report::is_ok),
        entries: verified.entries,
        erased: Some(verified.erased),
        signed: Some(verified.checkpoint.size.0),
        verifier_key: Some(verified.signer.into()),
        replay: report.map(replayed),
        ..Verdict::default()
    }
}

fn failed(failure: &Failure, checked: u64) -> Verdict {
    Verdict {
        entries: checked,
        first_bad_seq: failure.first_bad_seq.map(|seq| seq.0),
        error: Some(failure.to_string()),
        ..Verdict::default()
    }
}

fn replayed(report: Report) -> Replayed {
    let listed = |findings: Findings| {
        let first = findings.listed.into_iter().take(MAX_FINDINGS);
        first
            .map(|found| ReplayFinding {
                seq: found.seq.0,
                id: found.id,
                recorded: found.recorded,
                replayed: found.replayed,
            })
            .collect()
    };
    let differing = report.projections.iter().filter(|view| view.served == "differs");
    Replayed {
        decisions: report.decisions,
        not_replayable: report.not_replayable,
        differing_projections: differing.map(|view| view.name.to_owned()).collect(),
        changed: listed(report.wrong),
        orphans: listed(report.orphans),
        unknown: listed(report.unknown),
    }
}

/// Where a blocking thread sends to its caller.
struct BlockingSender<T>(mpsc::Sender<T>);

impl<T> BlockingSender<T> {
    fn send(&self, message: T) -> io::Result<()> {
        let sent = Handle::current().block_on(self.0.send_timeout(message, PATIENCE));
        sent.map_err(|_| io::Error::other("the caller stopped reading"))
    }
}

impl Write for &BlockingSender<BundlePiece> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let piece = &bytes[..bytes.len().min(PIECE_BYTES)];
        self.send(BundlePiece { data: piece.to_vec().into() }).map(|()| piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
