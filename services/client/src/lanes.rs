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
pub(crate) struct Lanes {
    idle: Arc<Mutex<Vec<Lane>>>,
    /// Shared by all of the connection's callers.
    room: Arc<Semaphore>,
}

struct Lane {
    requests: UnboundedSender<AppendRequest>,
    answers: Streaming<AppendResponse>,
    _room: OwnedSemaphorePermit,
}

impl Lanes {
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

    /// None where no lane took it, and the request is to be sent on its own.
    pub(crate) async fn append(
        &self,
        transport: &Transport,
        request: &AppendRequest,
    ) -> Result<Option<AppendResponse>, Status> {
        if request.encoded_len() > MAX_STREAMED_APPEND_BYTES {
            return Ok(None);
        }
        if let Some(lane) = self.take_open() {
            // A lane that has just ended says so in its answer.
            let _ = lane.requests.unbounded_send(request.clone());
            return self.answer_on(lane).await;
        }
        let Ok(room) = Arc::clone(&self.room).try_acquire_owned() else { return Ok(None) };
        let (requests, sent) = unbounded();
        requests.unbounded_send(request.clone()).expect("its receiver is here");
        let answers = AppendsClient::new(transport.clone()).each(sent).await?.into_inner();
        self.answer_on(Lane { requests, answers, _room: room }).await
    }

    /// An idle lane that has anything to read has ended, and is dropped.
    fn take_open(&self) -> Option<Lane> {
        let mut idle = self.idle.lock();
        idle.retain_mut(|lane| lane.answers.message().now_or_never().is_none());
        idle.pop()
    }

    /// Keeps the lane if it answers.
    async fn answer_on(&self, mut lane: Lane) -> Result<Option<AppendResponse>, Status> {
        let answer = lane.answers.message().await?;
        if answer.is_some() {
            self.idle.lock().push(lane);
        }
        Ok(answer)
    }
}
