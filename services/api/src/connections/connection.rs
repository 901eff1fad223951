//! What is known of one connection: whether it has shown a key, and whether it is in use.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use http_body::{Frame, SizeHint};
use parking_lot::Mutex;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use crate::authenticated::Authenticated;
use crate::quota::{Quota, QuotaShare};
use crate::refusal::try_again;

/// How long a connection may go without a request, before it has shown a key and after.
const KEYLESS_QUIET: Duration = Duration::from_secs(15);
const KEYED_QUIET: Duration = Duration::from_secs(120);

/// In the extensions of each request that came by it.
pub(crate) struct Connection {
    /// Lets it send one body at a time without a key, however many streams it has.
    pub(crate) keyless_body: Semaphore,
    pub(super) evicted: CancellationToken,
    opened: Instant,
    busy_room: Arc<Quota>,
    state: Mutex<State>,
}

struct State {
    has_shown_key: bool,
    keyed_requests: usize,
    /// Held while there are any.
    busy_share: Option<QuotaShare>,
    last_used: Instant,
}

/// Moments, not ages: ages that are read one after another do not compare.
pub(super) enum Standing {
    Keyless { since: Instant },
    Idle { since: Instant },
    Busy,
}

/// A keyed request, from when it is let in until the last byte of its answer is written.
struct OpenRequest(Arc<Connection>);

struct Answer {
    body: Body,
    request: Arc<OpenRequest>,
}

/// A piece of an answer, which the server drops once it is written.
struct Unsent {
    data: Bytes,
    _request: Arc<OpenRequest>,
}

impl Connection {
    pub(super) fn new(busy_room: Arc<Quota>) -> Self {
        let opened = Instant::now();
        let state =
            State { has_shown_key: false, keyed_requests: 0, busy_share: None, last_used: opened };
        Self {
            keyless_body: Semaphore::new(1),
            evicted: CancellationToken::new(),
            opened,
            busy_room,
            state: Mutex::new(state),
        }
    }

    pub(super) fn note_request(&self) {
        self.state.lock().last_used = Instant::now();
    }

    pub(super) fn standing(&self) -> Standing {
        let state = self.state.lock();
        if state.keyed_requests > 0 {
            Standing::Busy
        } else if state.has_shown_key {
            Standing::Idle { since: state.last_used }
        } else {
            Standing::Keyless { since: self.opened }
        }
    }

    pub(super) fn is_busy(&self) -> bool {
        self.state.lock().keyed_requests > 0
    }

    /// Closes it at once, unless a keyed request has begun meanwhile.
    pub(super) fn evict(&self) {
        let state = self.state.lock();
        if state.keyed_requests == 0 {
            self.evicted.cancel();
        }
    }

    /// Returns once it has had no request for too long. One whose headers are half sent is none.
    pub(super) async fn gone_quiet(&self) {
        while let Some(time) = self.time_left() {
            tokio::time::sleep(time).await;
        }
    }

    fn time_left(&self) -> Option<Duration> {
        let state = self.state.lock();
        if state.keyed_requests > 0 {
            return Some(KEYED_QUIET);
        }
        let allowed = if state.has_shown_key { KEYED_QUIET } else { KEYLESS_QUIET };
        allowed.checked_sub(state.last_used.elapsed())
    }

    fn begin(self: &Arc<Self>, key: &str) -> Option<OpenRequest> {
        let mut state = self.state.lock();
        if self.evicted.is_cancelled() {
            return None;
        }
        if state.keyed_requests == 0 {
            state.busy_share = Some(self.busy_room.take(key, 1)?);
        }
        state.has_shown_key = true;
        state.keyed_requests += 1;
        Some(OpenRequest(Arc::clone(self)))
    }
}

impl Drop for OpenRequest {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.last_used = Instant::now();
        state.keyed_requests -= 1;
        if state.keyed_requests == 0 {
            state.busy_share = None;
        }
    }
}

impl HttpBody for Answer {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let polled = Pin::new(&mut self.body).poll_frame(context);
        let unsent = |data| Bytes::from_owner(Unsent { data, _request: Arc::clone(&self.request) });
        polled.map_ok(|frame| frame.map_data(unsent))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.data
    }
}

/// Stands behind the check of keys. Until the answer is written, its connection is neither timed
/// out nor closed to make room.
pub(crate) async fn hold_open(request: Request, next: Next) -> Response {
    let extensions = request.extensions();
    let Some((connection, sender)) =
        extensions.get::<Arc<Connection>>().zip(extensions.get::<Authenticated>())
    else {
        return next.run(request).await;
    };
    let sender = sender.credential.as_ref().map_or("", |credential| &credential.principal.name);
    let Some(open) = connection.begin(sender).map(Arc::new) else {
        let advice =
            "too many connections have requests under way, of this key or in all; try again";
        return try_again(&request, Status::resource_exhausted(advice));
    };
    next.run(request).await.map(|body| Body::new(Answer { body, request: open }))
}
