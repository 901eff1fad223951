//! Publishes every entry, in order and once. It reads from the ledger, so it never delays an append,
//! and it learns where to go on from the stream itself, so a broker that lost messages is refilled.

use std::convert::Infallible;
use std::time::Duration;

use async_nats::header::{
    NATS_EXPECTED_LAST_MESSAGE_ID, NATS_EXPECTED_LAST_SEQUENCE, NATS_MESSAGE_ID,
};
use async_nats::jetstream::stream::{Config, LastRawMessageErrorKind, Stream};
use async_nats::jetstream::{self, Context};
use async_nats::{ConnectOptions, HeaderMap, ServerAddr};
use deedlog_chain::{Hash, Seq};
use deedlog_store::{Detail, Reader, Stored};
use prost::Message;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use crate::subjects::{BATCH_END_HEADER, HASH_HEADER, SEQ_HEADER, Subjects};

/// How many messages await their acknowledgement at once.
const WINDOW: usize = 512;
const RETRY: Duration = Duration::from_millis(250);
/// While nothing is appended, the stream is checked this often for having lost messages.
const CHECK_EVERY: Duration = Duration::from_secs(1);
/// Short, so that a purged stream can be refilled. The expected sequence is what stops doubles.
const DUPLICATE_WINDOW: Duration = Duration::from_secs(1);

type Fault = Box<dyn std::error::Error + Send + Sync>;

#[derive(Debug, Clone, Default)]
pub struct Progress {
    pub stream: String,
    /// The last entry that JetStream has.
    pub seq: Seq,
    pub problem: Option<String>,
}

pub struct Relay {
    servers: Vec<ServerAddr>,
    subjects: Subjects,
    ledger: Reader,
    progress: watch::Sender<Progress>,
}

/// The end of the stream.
struct Tail {
    seq: Seq,
    stream_sequence: u64,
    /// Only of a message sent over this connection: a broker forgets it when it restarts.
    message_id: Option<Hash>,
}

impl Relay {
    /// `urls` are separated by commas. `name` is the ledger's name in subjects.
    pub fn new(urls: &str, name: &str, ledger: Reader) -> std::io::Result<Self> {
        let servers = urls.split(',').map(|url| url.trim().parse()).collect::<Result<_, _>>()?;
        let subjects = Subjects { ledger: name.to_owned() };
        let progress =
            Progress { stream: subjects.stream(), seq: Seq(0), problem: Some("connecting".into()) };
        Ok(Self { servers, subjects, ledger, progress: watch::Sender::new(progress) })
    }

    pub fn progress(&self) -> watch::Receiver<Progress> {
        self.progress.subscribe()
    }

    /// Relays until it is dropped. After any fault it connects afresh.
    pub async fn run(self) {
        loop {
            let Err(fault) = self.session().await;
            let problem = Some(fault.to_string());
            if self.progress.borrow().problem != problem {
                tracing::warn!(%fault, "not relaying to NATS; appends go on, and the stream will be caught up");
            }
            self.progress.send_modify(|progress| progress.problem = problem);
            sleep(RETRY).await;
        }
    }

    async fn session(&self) -> Result<Infallible, Fault> {
        let mut options = ConnectOptions::new().name("deedlog").max_reconnects(1);
        options = match self.servers.first().map(|server| (server.username(), server.password())) {
            Some((Some(user), Some(password))) => {
                options.user_and_password(user.into(), password.into())
            }
            Some((Some(token), None)) => options.token(token.into()),
            _ => options,
        };
        let mut context = jetstream::new(options.connect(&self.servers).await?);
        context.set_timeout(Duration::from_secs(3));
        let config = Config {
            name: self.subjects.stream(),
            subjects: vec![self.subjects.all_events()],
            duplicate_window: DUPLICATE_WINDOW,
            ..Config::default()
        };
        let mut stream = context.get_or_create_stream(config).await?;
        let mut tail = self.find_tail(&stream).await?;
        loop {
            self.progress
                .send_modify(|progress| (progress.seq, progress.problem) = (tail.seq, None));
            let next = tail.seq.next();
            if timeout(CHECK_EVERY, self.ledger.wait_for(next)).await == Ok(true) {
                let ledger = self.ledger.clone();
                let page =
                    tokio::task::spawn_blocking(move || ledger.page(next, WINDOW, Detail::Facts))
                        .await??;
                self.publish(&context, page, &mut tail).await?;
            } else {
                stream.info().await?;
                tail = self.find_tail(&stream).await?;
            }
        }
    }

    async fn find_tail(&self, stream: &Stream) -> Result<Tail, Fault> {
        let mut tail = Tail {
            seq: Seq(0),
            stream_sequence: stream.cached_info().state.last_sequence,
            message_id: None,
        };
        let last = match stream.get_last_raw_message_by_subject(&self.subjects.all_events()).await {
            Err(error) if error.kind() == LastRawMessageErrorKind::NoMessageFound => {
                return Ok(tail);
            }
            last => last?,
        };
        let header = |name| last.headers.get(name).map(|value| value.as_str());
        let claimed = header(SEQ_HEADER).and_then(|seq| seq.parse().ok()).map(Seq);
        let hash = header(HASH_HEADER).and_then(|hash| hash.parse::<Hash>().ok());
        tail.seq = claimed.filter(|seq| hash.is_some() && self.ledger.hash(*seq).ok() == hash).ok_or_else(|| {
            format!("the stream {} ends with an entry that is not this ledger's; delete it, or set another nats.ledger", self.subjects.stream())
        })?;
        Ok(tail)
    }

    /// Each message expects the one before, so none can land out of order, or twice.
    async fn publish(
        &self,
        context: &Context,
        page: Vec<Stored>,
        tail: &mut Tail,
    ) -> Result<(), Fault> {
        let mut acks = Vec::with_capacity(page.len());
        for Stored { entry, ends_batch } in page {
            let mut headers = HeaderMap::new();
            headers.insert(SEQ_HEADER, entry.record.seq.to_string());
            headers.insert(HASH_HEADER, entry.hash.to_string());
            if ends_batch {
                headers.insert(BATCH_END_HEADER, "true");
            }
            headers.insert(NATS_MESSAGE_ID, entry.hash.to_string());
            headers.insert(NATS_EXPECTED_LAST_SEQUENCE, tail.stream_sequence.to_string());
            if let Some(id) = tail.message_id {
                headers.insert(NATS_EXPECTED_LAST_MESSAGE_ID, id.to_string());
            }
            *tail = Tail {
                seq: entry.record.seq,
                stream_sequence: tail.stream_sequence + 1,
                message_id: Some(entry.hash),
            };
            let subject = self.subjects.event(&entry.record.kind);
            let payload = deedlog_client::wire::entry(entry, ends_batch).encode_to_vec();
            acks.push((
                tail.stream_sequence,
                context.publish_with_headers(subject, headers, payload.into()).await?,
            ));
        }
        for (expected, ack) in acks {
            let ack = ack.await?;
            if ack.duplicate || ack.sequence != expected {
                return Err("the stream is not where it was".into());
            }
        }
        Ok(())
    }
}
