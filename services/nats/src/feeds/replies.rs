//! JetStream does not keep a message's reply subject, so a plain subscription notes it as it passes.

use std::collections::HashMap;
use std::mem;
use std::pin::pin;

use async_nats::{Message, Subject};
use futures::{Stream, StreamExt};
use parking_lot::Mutex;

use crate::broker::INBOX_PREFIX;

/// A request is forgotten once this many, to twice as many, have come after it. Its event still lands.
const GENERATION: usize = 32_768;
/// A publisher must not have the node write, with the node's permissions, to any of these.
const FORBIDDEN: [&str; 3] = ["deedlog.", "$", INBOX_PREFIX];

/// By the digest of their message. A retry is a second request for the same one.
type Requests = HashMap<blake3::Hash, Vec<Subject>>;

#[derive(Default)]
pub(super) struct Replies {
    /// The older generation, and the newer.
    waiting: Mutex<[Requests; 2]>,
}

impl Replies {
    /// Returns when the subscription ends.
    pub(super) async fn note(&self, requests: impl Stream<Item = Message>) {
        let mut requests = pin!(requests.enumerate());
        while let Some((count, request)) = requests.next().await {
            let [older, newer] = &mut *self.waiting.lock();
            if count % GENERATION == 0 {
                *older = mem::take(newer);
            }
            if let Some(reply) = reply_subject(&request) {
                newer.entry(digest(&request)).or_default().push(reply);
            }
        }
    }

    /// Where to answer this message.
    pub(super) fn take(&self, message: &Message) -> Vec<Subject> {
        let digest = digest(message);
        let mut waiting = self.waiting.lock();
        waiting.iter_mut().filter_map(|requests| requests.remove(&digest)).flatten().collect()
    }
}

pub(super) fn reply_subject(request: &Message) -> Option<Subject> {
    request.reply.clone().filter(|reply| !FORBIDDEN.iter().any(|start| reply.starts_with(start)))
}

fn digest(message: &Message) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    hasher.update(message.subject.as_bytes()).update(b" ").update(&message.payload).finalize()
}
