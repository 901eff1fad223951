//! Decides whose client may hear what a server says while calls are open.
//!
//! A log line or a question does not say which call it belongs to. So it is passed on only where no
//! other caller can be meant.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rmcp::model::{ProgressToken, RequestId};
use tokio::sync::{Notify, mpsc};

use crate::link::Relayed;

/// How long a server may go on with a call that was given up, if it never answers it.
const GIVEN_UP_FOR: Duration = Duration::from_secs(10 * 60);
/// How long after its answer a server may still log about a call.
const LATE_LINES_FOR: Duration = Duration::from_secs(2);

/// Whom a request is made for. It travels in the request's extensions.
#[derive(Clone)]
pub(super) struct Route {
    pub(super) principal: String,
    /// The way back to its client, where that can listen.
    pub(super) relay: Option<mpsc::Sender<Relayed>>,
    /// Told of each report of progress.
    pub(super) progress: Arc<Notify>,
}

struct OpenCall {
    id: RequestId,
    progress_token: Option<ProgressToken>,
    route: Route,
    /// Whether another caller's call was open at any time beside it.
    is_shared: bool,
    given_up_at: Option<Instant>,
}

/// The calls that one connection's server may be working on.
#[derive(Default)]
pub(super) struct OpenCalls {
    calls: Vec<OpenCall>,
    /// When each recent caller's last call ended.
    ended_at: HashMap<String, Instant>,
}

impl OpenCalls {
    pub(super) fn open(
        &mut self,
        id: RequestId,
        progress_token: Option<ProgressToken>,
        route: Route,
    ) {
        self.calls.retain(|call| call.given_up_at.is_none_or(|at| at.elapsed() < GIVEN_UP_FOR));
        self.ended_at.retain(|_, at| at.elapsed() < LATE_LINES_FOR);
        let mut is_shared = false;
        for other in self.calls.iter_mut().filter(|call| call.route.principal != route.principal) {
            other.is_shared = true;
            is_shared = true;
        }
        self.calls.push(OpenCall { id, progress_token, route, is_shared, given_up_at: None });
    }

    /// The server has answered, or never had the request.
    pub(super) fn close(&mut self, id: &RequestId) {
        if let Some(index) = self.calls.iter().position(|call| call.id == *id) {
            let call = self.calls.remove(index);
            self.ended_at.insert(call.route.principal, Instant::now());
        }
    }

    /// Nobody waits for the call, but the server may not have stopped.
    pub(super) fn give_up(&mut self, id: &RequestId) {
        if let Some(call) = self.calls.iter_mut().find(|call| call.id == *id) {
            call.route.relay = None;
            call.given_up_at = Some(Instant::now());
        }
    }

    /// Extends the call's time, and gives its client.
    pub(super) fn note_progress(&self, token: &ProgressToken) -> Option<mpsc::Sender<Relayed>> {
        // Some servers turn a number into a string.
        let is_its = |own: &ProgressToken| own.0.to_string() == token.0.to_string();
        let call =
            self.calls.iter().find(|call| call.progress_token.as_ref().is_some_and(is_its))?;
        call.route.progress.notify_one();
        call.route.relay.clone()
    }

    pub(super) fn client_for_question(&self) -> Option<mpsc::Sender<Relayed>> {
        self.unshared_route()?.relay.clone()
    }

    pub(super) fn client_for_log_line(&self) -> Option<mpsc::Sender<Relayed>> {
        let route = self.unshared_route()?;
        let may_be_anothers = self
            .ended_at
            .iter()
            .any(|(principal, at)| *principal != route.principal && at.elapsed() < LATE_LINES_FOR);
        route.relay.clone().filter(|_| !may_be_anothers)
    }

    /// That of the latest call which is waited for, unless it has shared the server.
    fn unshared_route(&self) -> Option<&Route> {
        let latest = self.calls.iter().rfind(|call| call.given_up_at.is_none())?;
        (!latest.is_shared).then_some(&latest.route)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn open(calls: &mut OpenCalls, id: i64, principal: &str, listens: bool) {
        let relay = listens.then(|| mpsc::channel(1).0);
        calls.open(
            RequestId::Number(id),
            None,
            Route { principal: principal.into(), relay, progress: Arc::default() },
        );
    }

    #[test]
    fn a_lone_caller_hears_the_server() {
        let mut calls = OpenCalls::default();
        open(&mut calls, 1, "ana", true);
        open(&mut calls, 2, "ana", true);
        assert!(calls.client_for_question().is_some());
        assert!(calls.client_for_log_line().is_some());
    }

    #[test]
    fn a_call_that_overlapped_anothers_hears_nothing_even_after_that_ends() {
        for order in [["ana", "bo"], ["bo", "ana"]] {
            let mut calls = OpenCalls::default();
            for principal in order {
                let is_ana = principal == "ana";
                open(&mut calls, i64::from(is_ana), principal, is_ana);
            }
            assert!(calls.client_for_question().is_none());
            calls.close(&RequestId::Number(0));
            assert!(calls.client_for_question().is_none());
        }
    }

    #[test]
    fn a_call_that_was_given_up_counts_until_it_is_answered() {
        let mut calls = OpenCalls::default();
        open(&mut calls, 1, "bo", true);
        calls.give_up(&RequestId::Number(1));
        open(&mut calls, 2, "ana", true);
        assert!(calls.client_for_question().is_none());
        calls.close(&RequestId::Number(1));
        open(&mut calls, 3, "ana", true);
        assert!(calls.client_for_question().is_some());
    }

    #[test]
    fn a_line_just_after_anothers_call_is_dropped() {
        let mut calls = OpenCalls::default();
        open(&mut calls, 1, "bo", false);
        calls.close(&RequestId::Number(1));
        open(&mut calls, 2, "ana", true);
        assert!(calls.client_for_log_line().is_none());
    }
}
