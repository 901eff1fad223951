//! The answers of a session that were sent in full, of which only the last are kept for a client that resumes.
//!
//! rmcp goes through all that it keeps at every message of the session.

use parking_lot::Mutex;
use rmcp::transport::streamable_http_server::session::local::LocalSessionHandle;

const KEPT: usize = 32;

/// The numbers of their HTTP requests.
#[derive(Default)]
pub(super) struct SentAnswers(Mutex<Vec<u64>>);

impl SentAnswers {
    pub(super) fn add(&self, request: u64, session: LocalSessionHandle) {
        let mut sent = self.0.lock();
        sent.push(request);
        if sent.len() < 2 * KEPT {
            return;
        }
        let oldest = Vec::from_iter(sent.drain(..KEPT));
        tokio::spawn(async move {
            for request in oldest {
                // A session that has ended keeps nothing.
                let _ = session.close_request_wise_channel(request).await;
            }
        });
    }
}
