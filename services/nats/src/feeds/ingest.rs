//! Takes other gateways' events from JetStream into the ledger.
//!
//! A message stays in the stream until the ledger has synced it or refused it, and each session reads
//! the stream from its start. So a crash loses nothing and reorders nothing, and ids stop doubles.
//! It is deleted and not acknowledged, since only a deletion overwrites it in the broker's files.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use async_nats::jetstream::consumer::{AckPolicy, pull};
use async_nats::jetstream::stream::{Config, DiscardPolicy, Stream};
use async_nats::jetstream::{Context, Message};
use async_nats::{Client, Message as Request};
use deedlog_chain::Seq;
use deedlog_chain::kinds::Erased;
use deedlog_node::entries::{Publisher, Verdict};
use futures::StreamExt;
use futures::future::try_join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::replies::{Replies, reply_subject};
use super::{CHECK_EVERY, Feeds};
use crate::broker::{Fault, raft_log_filler};

/// How many messages are in hand at once.
const WINDOW: usize = 128;
/// Beyond either of these the broker takes no more, and publishers get no reply.
const MAX_WAITING_EACH: i64 = 100_000;
const MAX_WAITING_BYTES: i64 = 256 * 1024 * 1024;
/// Where messages have a limit of size, one publisher's take at most this much.
const MAX_BYTES_EACH: i64 = MAX_WAITING_BYTES / 4;
/// More than the broker counts for a message besides its payload and headers.
const MESSAGE_OVERHEAD_BYTES: i64 = 256;
/// The shortest that brokers take. A retry that the broker dropped as a double would get no reply.
const DUPLICATE_WINDOW: Duration = Duration::from_millis(100);
/// A stream that holds messages, and delivers none for so many checks, has lost its consumer.
const STALLED_AFTER_CHECKS: u32 = 3;
const MAX_REJECTIONS_EACH: i64 = 10_000;
const REJECTIONS_KEPT: Duration = Duration::from_secs(7 * 24 * 60 * 60);
const MAX_REASON_CHARS: usize = 1000;
const FILLER: &str = "filler";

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
        let max_size = self.broker.settings().ingest_max_kib.map(|kib| i32::from(kib.get()) * 1024);
        // JetStream counts a subject's messages, and not its bytes.
        let max_each = max_size.map_or(MAX_WAITING_EACH, |size| {
            (MAX_BYTES_EACH / (i64::from(size) + MESSAGE_OVERHEAD_BYTES)).max(1)
        });
        let waiting = Config {
            // The reply is the ledger's to give: the broker's own would come before any sync.
            no_ack: true,
            max_bytes: MAX_WAITING_BYTES,
            max_messages_per_subject: max_each,
            max_message_size: max_size.unwrap_or(-1),
            discard: DiscardPolicy::New,
            discard_new_per_subject: true,
            duplicate_window: DUPLICATE_WINDOW,
            subjects: vec![subject.clone(), self.subject(FILLER)],
            ..self.stream_config("ingest", &subject)
        };
        let stream = self.broker.stream(&context, waiting).await?;
        let in_force = stream.cached_info().config.max_message_size;
        if max_size.is_some_and(|size| size != in_force) {
            tracing::warn!(
                "nats.ingest_max_kib is not in force: delete the ingest stream while it is empty"
            );
        }
        let requests = requests.filter_map(|request| {
            refuse_if_over(context.client(), request, usize::try_from(in_force).ok())
        });

        let replies = Replies::default();
        self.ingest_tried.send_replace(true);
        tokio::select! {
            biased;
            () = replies.note(requests) => Err("the connection closed".into()),
            fault = self.consume(&context, stream, &replies) => fault,
        }
    }

    async fn consume(
        &self,
        context: &Context,
        mut stream: Stream,
        replies: &Replies,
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
        let mut last_erasure = Seq(0);
        while stalls < STALLED_AFTER_CHECKS {
            let erasures = self.node.ledger.reader().stream(
                Erased::STREAM,
                last_erasure.next(),
                usize::MAX,
            )?;
            if let Some(erasure) = erasures.last() {
                crowd_out_of_raft_log(context, &mut stream, &filler).await?;
                last_erasure = *erasure;
            }
            let Ok(page) = timeout(CHECK_EVERY, pages.next()).await else {
                stalls = if stream.info().await?.state.messages > 0 { stalls + 1 } else { 0 };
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

/// What an erasure names may have come this way. The filler is deleted as it is delivered.
async fn crowd_out_of_raft_log(
    context: &Context,
    stream: &mut Stream,
    subject: &str,
) -> Result<(), Fault> {
    let info = stream.info().await?;
    let client = context.client();
    if info.config.num_replicas > 1 && info.state.last_sequence > 0 {
        let max_size = usize::try_from(info.config.max_message_size).unwrap_or(usize::MAX);
        for chunk in raft_log_filler(max_size.min(client.server_info().max_payload / 2)) {
            client.publish(subject.to_owned(), chunk).await?;
        }
    }
    Ok(())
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
