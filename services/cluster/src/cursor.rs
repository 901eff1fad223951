//! Reads a stream in order, a page at a time, through a consumer that the broker forgets when it is idle.

use std::time::Duration;

use async_nats::jetstream::consumer::pull::{BatchConfig, Config};
use async_nats::jetstream::consumer::{AckPolicy, DeliverPolicy, PullConsumer};
use async_nats::jetstream::stream::Stream;
use async_nats::jetstream::{self, Context};
use async_nats::{HeaderMap, StatusCode};
use bytes::Bytes;
use futures::StreamExt;
use tokio::time::timeout;

use deedlog_nats::broker::Fault;

const PAGE_MESSAGES: usize = 2048;
const PAGE_BYTES: usize = 8 * 1024 * 1024;
/// How long a page waits for its first message.
const WAIT: Duration = Duration::from_millis(250);
/// After this much silence, the consumer's broker is taken to be gone.
const SILENCE: Duration = Duration::from_secs(3);
const FORGET_AFTER: Duration = Duration::from_secs(30);

pub(crate) struct Delivered {
    pub(crate) sequence: u64,
    pub(crate) headers: HeaderMap,
    pub(crate) payload: Bytes,
}

pub(crate) struct Cursor {
    context: Context,
    consumer: PullConsumer,
    delivered: u64,
    /// The last sequence that it has passed.
    pub(crate) read_to: u64,
}

impl Cursor {
    /// An empty `filter_subject` gives every message.
    pub(crate) async fn open(
        context: &Context,
        stream: &Stream,
        from: u64,
        filter_subject: String,
    ) -> Result<Self, Fault> {
        let config = Config {
            deliver_policy: DeliverPolicy::ByStartSequence { start_sequence: from },
            ack_policy: AckPolicy::None,
            inactive_threshold: FORGET_AFTER,
            num_replicas: 1,
            memory_storage: true,
            filter_subject,
            ..Config::default()
        };
        let consumer = stream.create_consumer(config).await?;
        Ok(Self { context: context.clone(), consumer, delivered: 0, read_to: from - 1 })
    }

    /// What is there, or else what comes first within a moment. After a fault, open another cursor.
    pub(crate) async fn page(&mut self) -> Result<Vec<Delivered>, Fault> {
        // The client's own batches take a full page for an error, and can wait for ever.
        let client = self.context.client();
        let mut page = Vec::new();
        let mut bytes = 0;
        let inbox = client.new_inbox();
        let mut replies = client.subscribe(inbox.clone()).await?;
        let request = BatchConfig {
            batch: PAGE_MESSAGES,
            max_bytes: PAGE_BYTES,
            no_wait: true,
            expires: Some(WAIT),
            ..BatchConfig::default()
        };
        self.consumer.request_batch(request, inbox.into()).await?;
        while page.len() < PAGE_MESSAGES && bytes < PAGE_BYTES {
            let reply = timeout(SILENCE, replies.next()).await.ok().flatten();
            let message = reply.ok_or("JetStream does not answer")?;
            match message.status {
                None => {}
                Some(StatusCode::NOT_FOUND | StatusCode::TIMEOUT) => break,
                Some(StatusCode::REQUEST_TERMINATED) if !page.is_empty() => break,
                Some(status) => {
                    return Err(format!("JetStream ended a read with status {status}").into());
                }
            }
            bytes += message.payload.len();
            let message = jetstream::Message { message, context: self.context.clone() };
            let info = message.info()?;
            self.delivered += 1;
            if info.consumer_sequence != self.delivered {
                return Err("a message from JetStream was lost on the way".into());
            }
            self.read_to = info.stream_sequence;
            let async_nats::Message { headers, payload, .. } = message.message;
            page.push(Delivered {
                sequence: self.read_to,
                headers: headers.unwrap_or_default(),
                payload,
            });
        }
        Ok(page)
    }
}
