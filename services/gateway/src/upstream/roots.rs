//! The client's roots, for servers of the older era. They ask as they start, when no call is open.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

/// How long a server's question waits for a client that has yet to connect, and to answer it.
const FIRST_ANSWER_WAIT: Duration = Duration::from_secs(20);
/// How long a call waits for its server to get the roots.
const CALL_WAIT: Duration = Duration::from_secs(2);
/// Nothing tells when a server has taken up its roots, so calls leave it this long.
const UPTAKE: Duration = Duration::from_millis(250);

#[derive(Clone, Default, PartialEq)]
pub(crate) enum Offer {
    /// On a port, where each call has its own client.
    #[default]
    PerCall,
    Absent,
    /// The client is being asked.
    Expected,
    /// The client is of the newer era, and can be asked only within a call.
    Unasked,
    /// Its answer to `roots/list`.
    Listed(Value),
}

/// What a gateway knows of its clients' roots.
#[derive(Clone, Default)]
pub(crate) struct Roots(Arc<watch::Sender<Offer>>);

impl Roots {
    pub(crate) fn offer(&self) -> Offer {
        self.0.borrow().clone()
    }

    pub(crate) fn set(&self, offer: Offer) {
        self.0.send_if_modified(|known| std::mem::replace(known, offer.clone()) != offer);
    }

    /// The first of the one client's that is a folder here.
    pub(crate) fn first_folder(&self) -> Option<PathBuf> {
        let Offer::Listed(listed) = self.offer() else { return None };
        let uris = listed["roots"].as_array()?.iter().filter_map(|root| root["uri"].as_str());
        uris.filter_map(|uri| Url::parse(uri).ok()?.to_file_path().ok()).find(|it| it.is_dir())
    }

    /// Takes a client's answer. One that failed has no roots.
    pub(crate) fn take_answer(&self, answer: Value) {
        let roots = answer["roots"].as_array().cloned().unwrap_or_default();
        self.set(Offer::Listed(json!({ "roots": roots })));
    }
}

/// The roots, as one server has them.
pub(super) struct ServerRoots {
    pub(super) roots: Roots,
    /// What it was last told. None until it asks.
    given: watch::Sender<Option<Value>>,
    /// The roots whose change it has heard of since then.
    announced: Mutex<Option<Value>>,
    /// No call is sent before this.
    ready_at: watch::Sender<Instant>,
}

impl ServerRoots {
    pub(super) fn new(roots: &Roots) -> Self {
        let ready_at = watch::Sender::new(Instant::now());
        Self {
            roots: roots.clone(),
            given: watch::Sender::default(),
            announced: Mutex::default(),
            ready_at,
        }
    }

    pub(super) fn has_asked(&self) -> bool {
        self.given.borrow().is_some()
    }

    /// The answer to its question, from what is known of a gateway's one client.
    pub(super) async fn answer(&self) -> Value {
        let is_first = !self.has_asked();
        if is_first {
            self.ready_at.send_replace(Instant::now() + CALL_WAIT + UPTAKE);
        }
        let mut offer = self.roots.0.subscribe();
        let _ = timeout(FIRST_ANSWER_WAIT, offer.wait_for(|offer| *offer != Offer::Expected)).await;
        *self.announced.lock() = None;
        let listed = self.listed();
        if self.given.send_replace(Some(listed.clone())).as_ref() != Some(&listed) {
            let uptake = if is_first && listed == none() { Duration::ZERO } else { UPTAKE };
            self.ready_at.send_replace(Instant::now() + uptake);
        }
        listed
    }

    /// Returns once for each change after which the server has other roots, also for one that came before the wait.
    pub(super) async fn outdated(&self) {
        let mut offer = self.roots.0.subscribe();
        let mut given = self.given.subscribe();
        loop {
            let listed = Some(self.listed());
            if self.is_outdated()
                && std::mem::replace(&mut *self.announced.lock(), listed.clone()) != listed
            {
                return;
            }
            tokio::select! {
                _ = offer.changed() => {}
                _ = given.changed() => {}
            }
        }
    }

    /// Returns once the server has had the time to take up its roots.
    pub(super) async fn taken_up(&self) {
        let mut given = self.given.subscribe();
        if self.is_outdated() && timeout(CALL_WAIT, given.changed()).await.is_err() {
            // It does not follow changes.
            self.given.send_replace(Some(self.listed()));
        }
        let mut ready_at = self.ready_at.subscribe();
        loop {
            let until = *ready_at.borrow_and_update();
            if until <= Instant::now() || timeout_at(until, ready_at.changed()).await.is_err() {
                return;
            }
        }
    }

    fn is_outdated(&self) -> bool {
        let given = self.given.borrow().clone();
        given.is_some_and(|given| given != self.listed())
    }

    fn listed(&self) -> Value {
        if let Offer::Listed(listed) = self.roots.offer() { listed } else { none() }
    }
}

pub(super) fn none() -> Value {
    json!({ "roots": [] })
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn each_change_is_announced_once_whenever_it_comes() {
        let roots = Roots::default();
        let server = ServerRoots::new(&roots);
        let change_to = |uri: &str| roots.take_answer(json!({ "roots": [{ "uri": uri }] }));
        let is_announced = || server.outdated().now_or_never().is_some();

        change_to("file:///a");
        assert!(!is_announced(), "it has not asked");
        server.answer().await;
        assert!(!is_announced(), "it has these");

        change_to("file:///b");
        assert!(is_announced(), "the change came while nobody waited");
        assert!(!is_announced());

        change_to("file:///a");
        server.answer().await;
        change_to("file:///b");
        assert!(is_announced(), "it has asked since it last heard of these");
    }
}
