//! Whether anyone is using the node, so that one in the background can leave.

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// When the last use ended. Each use holds a reference to it.
pub(crate) struct Usage(Arc<Mutex<Instant>>);

/// Held for as long as a request or a stream lasts.
pub(crate) struct InUse(Arc<Mutex<Instant>>);

impl Usage {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Mutex::new(Instant::now())))
    }

    pub(crate) fn begin(&self) -> InUse {
        InUse(Arc::clone(&self.0))
    }

    pub(crate) fn idle_for(&self) -> Duration {
        if Arc::strong_count(&self.0) > 1 { Duration::ZERO } else { self.0.lock().elapsed() }
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        *self.0.lock() = Instant::now();
    }
}

/// A request that was let in keeps a background node alive.
pub(crate) async fn as_use(
    State(usage): State<Arc<Usage>>,
    request: Request,
    next: Next,
) -> Response {
    let _in_use = usage.begin();
    next.run(request).await
}
