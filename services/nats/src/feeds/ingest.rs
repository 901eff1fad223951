//! Takes other gateways' events from JetStream into the ledger.
//!
//! A message stays in the stream until the ledger has synced it or refused it, and each session reads
//! the stream from its start. So a crash loses nothing and reorders nothing, and ids stop doubles.
//! It is deleted and not acknowledged, since only a deletion overwrites it in the broker's files.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use async_nats::jetstream::consumer::{AckPolicy, pull};
use async_nats::jetstream::stream::{Config, Stream};
use async_nats::jetstream::{Context, Message};
use async_nats::{Client, Message as Request};
use deedlog_node::entries::{Publisher, Verdict};
use futures::StreamExt;
use futures::future::try_join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::ingest_stream::{self, FILLER};
use super::replies::{Replies, reply_subject};
use super::{CHECK_EVERY, Feeds};
use crate::broker::Fault;

/// How many messages are in hand at once.
const WINDOW: usize = 128;

/// A stream that holds messages, and delivers none for so many checks, has lost its consumer.
const STALLED_AFTER_CHECKS: u32 = 3;
const MAX_REJECTIONS_EACH: i64 = 10_000;
const REJECTIONS_KEPT: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const MAX_REASON_CHARS: usize = 1000;

impl Feeds {
    pub(super) async fn ingest(&self) -> Result<Infallible, Fault> {
        let context = self.connect().await?;
        let subject = self.subject("ingest.*");
        // First, so that no request is stored unseen.
        let requests = context.client().subscribe(subject.clone()).await?;
        let rejections = Config {
            max_messages: 10 * MAX_REJECTIONS_EACH,
            max_messages_per_subject: MAX_REJECTIONS_EACH,
            max_age: REJECTIONS_KEPT,
            ..self.stream_config("rejected", &self.subject("rejected.*"))
        };
        self.broker.stream(&context, rejections).await?;
        let wanted = ingest_stream::config(&self.broker, &context);
        let mut stream = self.broker.stream(&context, wanted.clone()).await?;
        if ingest_stream::needs_limits(&self.broker, &stream, &wanted) {
            if stream.cached_info().state.messages > 0 {
                tracing::warn!(
                    "the ingest stream has other limits than deedlog's, and gets those once it is empty"
                );
            } else if let Err(fault) = ingest_stream::set_limits(&context, &stream, &wanted).await {
                tracing::warn!(%fault, "the ingest stream keeps its limits, so one publisher may fill it");
            }
        }
        let began_with_backlog = stream.cached_info().state.messages > 0;
        let in_force = stream.info().await?.config.max_message_size;
        let restart_when_empty =
            began_with_backlog && ingest_stream::needs_limits(&self.broker, &stream, &wanted);
        let requests = requests.filter_map(|request| {
            refuse_if_over(context.client(), request, usize::try_from(in_force).ok())
        });

        let replies = Replies::default();
        self.ingest_tried.send_replace(true);
        tokio::select! {
            biased;
            () = replies.note(requests) => Err("the connection closed".into()),
            fault = self.consume(&context, stream, &replies, restart_when_empty) => fault,
        }
    }

    async fn consume(
        &self,
        context: &Context,
        mut stream: Stream,
        replies: &Replies,
        restart_when_empty: bool,
    ) -> Result<Infallible, Fault> {
        let config = pull::Config {
            ack_policy: AckPolicy::None,
            inactive_threshold: Duration::from_secs(30),
            memory_storage: true,
            num_replicas: 1,
            ..pull::Config::default()
        };
        let consumer = stream.create_consumer(config).await?;
        let messages = consumer.stream().max_messages_per_batch(WINDOW).messages().await?;
        let mut pages = messages.ready_chunks(WINDOW);
        let mut delivered = 0;
        let mut stalls = 0;
        let filler = self.subject(FILLER);
        while stalls < STALLED_AFTER_CHECKS {
            let Ok(page) = timeout(CHECK_EVERY, pages.next()).await else {
                stalls = if stream.info().await?.state.messages > 0 { stalls + 1 } else { 0 };
                if stalls == 0 && restart_when_empty {
                    return Err("the stream is empty, so its limits are now set".into());
                }
                continue;
            };
            let mut by_publisher: BTreeMap<String, Vec<Message>> = BTreeMap::new();
            for message in page.ok_or("the connection closed")? {
                let message = message?;
                delivered += 1;
                stalls = 0;
                if message.info()?.consumer_sequence != delivered {
                    return Err("a message was lost on its way from the broker".into());
                }
                if *message.subject == *filler {
                    stream.delete_message(stream_sequence(&message)?).await?;
                    continue;
                }
                let publisher = message.subject.rsplit('.').next().unwrap_or_default();
                by_publisher.entry(publisher.to_owned()).or_default().push(message);
            }
            let taken = by_publisher.iter().map(|(publisher, messages)| {
                self.take(context, &stream, replies, publisher, messages)
            });
            try_join_all(taken).await?;
        }
        Err("the broker stopped delivering".into())
    }

    /// Appends or rejects one publisher's messages, answers them, and only then lets them go.
    async fn take(
        &self,
        context: &Context,
        stream: &Stream,
        replies: &Replies,
        publisher: &str,
        messages: &[Message],
    ) -> Result<(), Fault> {
        let payloads: Vec<&[u8]> = messages.iter().map(|message| &message.payload[..]).collect();
        let verdicts: Vec<Verdict> = match publisher.parse::<Publisher>() {
            Ok(publisher) => self.node.entries.ingest(&publisher, &payloads).await?,
            Err(problem) => vec![Err(problem); messages.len()],
        };
        let name = &stream.cached_info().config.name;
        let settle = async |(message, verdict): (&Message, Verdict)| -> Result<(), Fault> {
            // The shapes are JetStream's own, so that its clients can publish with their usual call.
            let reply = match verdict {
                Ok(at) => json!({
                    "stream": name, "id": at.id, "seq": at.seq, "hash": at.hash.to_string(), "duplicate": at.repeated,
                }),
                Err(reason) => {
                    let reason: String = reason.chars().take(MAX_REASON_CHARS).collect();
                    let rejection = json!({ "id": first_id(&message.payload), "reason": reason });
                    let subject = self.subject(&format!("rejected.{publisher}"));
                    context.publish(subject, rejection.to_string().into()).await?.await?;
                    refusal(&reason)
                }
            };
            for subject in replies.take(message) {
                context.client().publish(subject, reply.to_string().into()).await?;
            }
            stream.delete_message(stream_sequence(message)?).await?;
            Ok(())
        };
        try_join_all(messages.iter().zip(verdicts).map(settle)).await.map(drop)
    }
}

fn refusal(reason: &str) -> Value {
    json!({ "error": { "code": 400, "err_code": 10003, "description": reason } })
}

/// The broker drops a message that is too long for the stream, and would leave it unanswered.
async fn refuse_if_over(client: Client, request: Request, max: Option<usize>) -> Option<Request> {
    let Some(max) = max.filter(|max| request.payload.len() > *max) else { return Some(request) };
    let answer = refusal(&format!("the message is over the limit of {max} bytes"));
    // Like any answer, it may be lost, and the publisher then asks again.
    let _ = client.publish(reply_subject(&request)?, answer.to_string().into()).await;
    None
}

fn stream_sequence(message: &Message) -> Result<u64, Fault> {
    Ok(message.info()?.stream_sequence)
}

/// A rejection names its message and does not repeat it: content would be out of erasure's reach there.
fn first_id(message: &[u8]) -> Option<deedlog_events::Id> {
    #[derive(Deserialize)]
    struct Named {
        id: deedlog_events::Id,
    }
    let first = serde_json::Deserializer::from_slice(message).into_iter::<Named>().next();
    Some(first?.ok()?.id)
}
