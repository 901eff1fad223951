//! The stream in which publishers' messages wait: each publisher's room in it, and what an erasure
//! needs of it.

use std::time::Duration;

use async_nats::jetstream::Context;
use async_nats::jetstream::stream::{Config, DiscardPolicy, Stream};
use tokio::time::{Instant, sleep};

use crate::broker::{Broker, Fault, filler, find_stream};

pub(super) const FILLER: &str = "filler";
/// JetStream counts a subject's messages and not its bytes. So a publisher may have this many
/// messages of the largest size waiting, or as many as make the least or the most bytes below.
const WAITING_EACH: i64 = 1000;
const LEAST_BYTES_EACH: i64 = 64 * 1024 * 1024;
const MOST_BYTES_EACH: i64 = 1024 * 1024 * 1024;
/// The stream has room for this many publishers that use all of theirs.
const SHARES: i64 = 4;
/// More than the broker counts for a message besides its payload and headers.
const MESSAGE_OVERHEAD_BYTES: i64 = 256;
/// The shortest that brokers take. A retry that the broker dropped as a double would get no reply.
const DUPLICATE_WINDOW: Duration = Duration::from_millis(100);
const FLUSH_WAIT: Duration = Duration::from_secs(10);
const LOOK_EVERY: Duration = Duration::from_millis(50);

/// Beyond these limits the broker takes no more, and publishers get no reply.
pub(super) fn config(broker: &Broker, context: &Context) -> Config {
    let subjects = broker.subjects();
    let max_payload = i32::try_from(context.client().server_info().max_payload).unwrap_or(i32::MAX);
    let chosen = broker.settings().ingest_max_kib.map(|kib| i32::from(kib.get()) * 1024);
    let max_message_size = chosen.map_or(max_payload, |size| size.min(max_payload));
    let stored_size = i64::from(max_message_size) + MESSAGE_OVERHEAD_BYTES;
    let bytes_each = (WAITING_EACH * stored_size).clamp(LEAST_BYTES_EACH, MOST_BYTES_EACH);
    Config {
        name: subjects.stream_of("ingest"),
        subjects: vec![subjects.subject("ingest.*"), subjects.subject(FILLER)],
        // The reply is the ledger's to give: the broker's own would come before any sync.
        no_ack: true,
        max_bytes: SHARES * bytes_each,
        max_messages_per_subject: bytes_each / stored_size,
        max_message_size,
        discard: DiscardPolicy::New,
        discard_new_per_subject: true,
        duplicate_window: DUPLICATE_WINDOW,
        ..Config::default()
    }
}

/// Whether one publisher could take all the room, or the config asks for another size of message.
pub(super) fn needs_limits(broker: &Broker, stream: &Stream, wanted: &Config) -> bool {
    let size = stream.cached_info().config.max_message_size;
    size <= 0 || broker.settings().ingest_max_kib.is_some() && size != wanted.max_message_size
}

/// A lower limit drops the messages that are over it, so call this while none wait.
pub(super) async fn set_limits(
    context: &Context,
    stream: &Stream,
    wanted: &Config,
) -> Result<(), Fault> {
    let config = Config {
        max_bytes: wanted.max_bytes,
        max_messages_per_subject: wanted.max_messages_per_subject,
        max_message_size: wanted.max_message_size,
        ..stream.cached_info().config.clone()
    };
    Ok(context.update_stream(config).await.map(drop)?)
}

/// Returns once the stream has let go of every message that it had, and filler has gone through its
/// Raft log. The leader deletes each as it is delivered.
pub async fn flush_ingest(broker: &Broker, context: &Context) -> Result<(), Fault> {
    let subjects = broker.subjects();
    let Some(stream) = find_stream(context, &subjects.stream_of("ingest")).await? else {
        return Ok(());
    };
    let info = stream.cached_info();
    let mut last = info.state.last_sequence;
    if last == 0 {
        return Ok(());
    } else if info.config.num_replicas > 1 {
        let client = context.client();
        let max_size = usize::try_from(info.config.max_message_size).unwrap_or(usize::MAX);
        for chunk in filler(max_size.min(client.server_info().max_payload / 2)) {
            client.publish(subjects.subject(FILLER), chunk).await?;
            last += 1;
        }
    }
    let began = Instant::now();
    while stream.get_info().await?.state.first_sequence <= last {
        if began.elapsed() > FLUSH_WAIT {
            return Err("messages still wait in the ingest stream".into());
        }
        sleep(LOOK_EVERY).await;
    }
    Ok(())
}
