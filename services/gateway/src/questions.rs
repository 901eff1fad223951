//! The questions that are open with users.

use std::collections::HashMap;

use deedlog_events::Id;
use parking_lot::Mutex;
use tokio::sync::oneshot;

/// The one open question about each held call. Dropping its sender withdraws it, so that a caller
/// who keeps repeating a call takes up one of the gateway's open calls, and not all of them.
#[derive(Default)]
pub(crate) struct Questions(Mutex<HashMap<Id, oneshot::Sender<()>>>);

impl Questions {
    /// Ends when a later question takes this one's place.
    pub(crate) fn open(&self, id: &Id) -> oneshot::Receiver<()> {
        let (sender, replaced) = oneshot::channel();
        let mut open = self.0.lock();
        open.retain(|_, question| !question.is_closed());
        open.insert(id.clone(), sender);
        replaced
    }
}
