//! Streams that are kept open for small appends. Each carries one append at a time.

use std::sync::Arc;

use deedlog_proto::appends_client::AppendsClient;
use deedlog_proto::{AppendRequest, AppendResponse, MAX_STREAMED_APPEND_BYTES};
use futures::FutureExt;
use futures::channel::mpsc::{UnboundedSender, unbounded};
use parking_lot::Mutex;
use prost::Message;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::{Status, Streaming};

use crate::transport::Transport;

/// Well below the 200 streams that a node allows a connection, so that no request waits for one.
const PER_CONNECTION: usize = 32;

/// Those of one caller on one connection.
#[derive(Clone)]
pub(crate) struct AppendStreams {
    idle: Arc<Mutex<Vec<AppendStream>>>,
    /// Shared by all of the connection's callers.
    room: Arc<Semaphore>,
}

struct AppendStream {
    requests: UnboundedSender<AppendRequest>,
    answers: Streaming<AppendResponse>,
    _room: OwnedSemaphorePermit,
}

impl AppendStreams {
    pub(crate) fn of_connection() -> Self {
        Self::with_room(Arc::new(Semaphore::new(PER_CONNECTION)))
    }

    /// For a transport that has no connection of its own.
    pub(crate) fn none() -> Self {
        Self::with_room(Arc::new(Semaphore::new(0)))
    }

    /// A stream belongs to the caller who opened it.
    pub(crate) fn for_another_caller(&self) -> Self {
        Self::with_room(Arc::clone(&self.room))
    }

    fn with_room(room: Arc<Semaphore>) -> Self {
        Self { idle: Arc::default(), room }
    }

    /// None where no stream took it, and the request is to be sent on its own.
    pub(crate) async fn append(
        &self,
        transport: &Transport,
        request: &AppendRequest,
    ) -> Result<Option<AppendResponse>, Status> {
        if request.encoded_len() > MAX_STREAMED_APPEND_BYTES {
            return Ok(None);
        }
        if let Some(stream) = self.take_open() {
            // A stream that has just ended says so in its answer.
            let _ = stream.requests.unbounded_send(request.clone());
            return self.answer_on(stream).await;
        }
        let Ok(room) = Arc::clone(&self.room).try_acquire_owned() else { return Ok(None) };
        let (requests, sent) = unbounded();
        requests.unbounded_send(request.clone()).expect("its receiver is here");
        let answers = AppendsClient::new(transport.clone()).each(sent).await?.into_inner();
        self.answer_on(AppendStream { requests, answers, _room: room }).await
    }

    /// An idle stream that has anything to read has ended, and is dropped.
    fn take_open(&self) -> Option<AppendStream> {
        let mut idle = self.idle.lock();
        idle.retain_mut(|stream| stream.answers.message().now_or_never().is_none());
        idle.pop()
    }

    /// Keeps the stream if it answers.
    async fn answer_on(&self, mut stream: AppendStream) -> Result<Option<AppendResponse>, Status> {
        let answer = stream.answers.message().await?;
        if answer.is_some() {
            self.idle.lock().push(stream);
        }
        Ok(answer)
    }
}
