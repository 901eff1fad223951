//! The caller of the request that rmcp is working on.

use crate::Caller;

tokio::task_local! {
    /// rmcp asks for a tool's schema, and begins a session, before any handler sees the request.
    pub(super) static ANSWERING: Caller;
}

/// Runs a request to [`http_service`](super::http_service), whose checks of headers then know only this caller's tools.
pub async fn answering<F: Future>(caller: Caller, request: F) -> F::Output {
    ANSWERING.scope(caller, request).await
}
