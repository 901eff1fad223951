//! The sessions of `/mcp`, of which each key has only so many. Clients seldom end theirs, so a
//! new one takes the place of the key's session that has gone unused for longest.

use std::collections::HashMap;
use std::sync::Arc;
use std::task::{Poll, ready};
use std::time::Instant;

use futures::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use rmcp::model::*;
use rmcp::transport::streamable_http_server::session::local::{
    LocalSessionManager, LocalSessionManagerError,
};
use rmcp::transport::streamable_http_server::session::{
    ServerSseMessage, SessionId, SessionManager,
};

use super::answering::ANSWERING;
use super::sent_answers::SentAnswers;
use crate::footprint::footprint;

const MAX_SESSIONS_PER_KEY: usize = 500;
/// A session keeps its `initialize` request.
const MAX_INITIALIZE_BYTES: usize = 256 << 10;

type Fallible<T> = Result<T, <LocalSessionManager as SessionManager>::Error>;

pub struct Sessions {
    local: Arc<LocalSessionManager>,
    open: Mutex<HashMap<SessionId, Session>>,
}

struct Session {
    key: String,
    /// Each of its open streams holds a reference to this.
    last_used: Arc<Mutex<Instant>>,
    sent: Arc<SentAnswers>,
}

/// Held for as long as a request or a stream lasts.
struct InUse(Arc<Mutex<Instant>>);

impl Drop for InUse {
    fn drop(&mut self) {
        *self.0.lock() = Instant::now();
    }
}

impl Sessions {
    pub(super) fn new(local: LocalSessionManager) -> Self {
        Self { local: Arc::new(local), open: Mutex::default() }
    }

    /// Counts a new session as the current caller's, or says why it cannot begin.
    fn admit(&self, id: &SessionId, initialize: &ClientJsonRpcMessage) -> Result<(), String> {
        if footprint(initialize) > MAX_INITIALIZE_BYTES {
            return Err(format!(
                "an initialize request has a limit of {MAX_INITIALIZE_BYTES} bytes, counting 256 for each JSON value"
            ));
        }
        let key = ANSWERING.with(|caller| caller.principal.name.clone());
        let mut open = self.open.lock();
        let of_key = || open.iter().filter(|(_, session)| session.key == key);
        if of_key().count() >= MAX_SESSIONS_PER_KEY {
            let unused = of_key().filter(|(_, session)| Arc::strong_count(&session.last_used) == 1);
            let Some((oldest, _)) = unused.min_by_key(|(_, session)| *session.last_used.lock())
            else {
                return Err(format!(
                    "a key has at most {MAX_SESSIONS_PER_KEY} sessions, and each of this key's has a stream open; try again"
                ));
            };
            let oldest = oldest.clone();
            open.remove(&oldest);
            self.end(oldest);
        }
        open.insert(
            id.clone(),
            Session { key, last_used: Arc::new(Mutex::new(Instant::now())), sent: Arc::default() },
        );
        Ok(())
    }

    /// In a task, so that it ends whether or not the current request is given up.
    fn end(&self, id: SessionId) {
        let local = Arc::clone(&self.local);
        tokio::spawn(async move { local.close_session(&id).await });
    }

    fn begin_use(&self, id: &SessionId) -> Option<InUse> {
        self.open.lock().get(id).map(|session| InUse(Arc::clone(&session.last_used)))
    }
}

fn holding<S: Stream>(in_use: Option<InUse>, stream: S) -> impl Stream<Item = S::Item> {
    stream.inspect(move |_| {
        let _held = &in_use;
    })
}

impl SessionManager for Sessions {
    type Error = <LocalSessionManager as SessionManager>::Error;
    type Transport = <LocalSessionManager as SessionManager>::Transport;

    async fn create_session(&self) -> Fallible<(SessionId, Self::Transport)> {
        self.local.create_session().await
    }

    async fn initialize_session(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Fallible<ServerJsonRpcMessage> {
        let Err(problem) = self.admit(id, &message) else {
            return self.local.initialize_session(id, message).await;
        };
        self.end(id.clone());
        let request_id = message.into_request().map(|(_, id)| id);
        Ok(JsonRpcMessage::error(ErrorData::invalid_request(problem, None), request_id))
    }

    /// Every request of a session begins with this, which counts as a use.
    async fn has_session(&self, id: &SessionId) -> Fallible<bool> {
        Ok(self.begin_use(id).is_some())
    }

    async fn close_session(&self, id: &SessionId) -> Fallible<()> {
        self.open.lock().remove(id);
        self.local.close_session(id).await
    }

    async fn create_stream(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Fallible<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        let session = self.local.sessions.read().await.get(id).cloned();
        let session =
            session.ok_or_else(|| LocalSessionManagerError::SessionNotFound(id.clone()))?;
        let mut answers = session.establish_request_wise_channel().await?;
        let request = answers.http_request_id;
        session.push_message(message, request).await?;
        let sent = self.open.lock().get(id).map(|open| Arc::clone(&open.sent));
        let mut on_end =
            sent.zip(request).map(|(sent, request)| move || sent.add(request, session));
        let stream = stream::poll_fn(move |context| {
            let answer = ready!(answers.inner.poll_recv(context));
            if let Some(note_sent) = on_end.take_if(|_| answer.is_none()) {
                note_sent();
            }
            Poll::Ready(answer)
        });
        Ok(holding(self.begin_use(id), stream))
    }

    async fn accept_message(&self, id: &SessionId, message: ClientJsonRpcMessage) -> Fallible<()> {
        self.local.accept_message(id, message).await
    }

    async fn create_standalone_stream(
        &self,
        id: &SessionId,
    ) -> Fallible<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        Ok(holding(self.begin_use(id), self.local.create_standalone_stream(id).await?))
    }

    async fn resume(
        &self,
        id: &SessionId,
        last_event_id: String,
    ) -> Fallible<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        Ok(holding(self.begin_use(id), self.local.resume(id, last_event_id).await?))
    }
}
