//! How far an erasure has come, for a caller who watches.

use deedlog_command::Error;
use deedlog_proto::EraseProgress;
use tokio::sync::watch;

#[derive(Clone, Default)]
pub(super) struct Progress(watch::Sender<EraseProgress>);

impl Progress {
    /// The search ends once the last of these is dropped.
    pub(super) fn watch(&self) -> watch::Receiver<EraseProgress> {
        self.0.subscribe()
    }

    pub(super) fn tell(&self, stage: &str, done: u64, total: u64) {
        self.0.send_replace(EraseProgress { stage: stage.to_owned(), done, total, result: None });
    }

    /// For a search, which is of no use once its caller has gone.
    pub(super) fn tell_or_stop(&self, stage: &str, done: u64, total: u64) -> Result<(), Error> {
        self.tell(stage, done, total);
        if self.0.is_closed() { Err(Error::Busy("the caller has gone".into())) } else { Ok(()) }
    }
}
