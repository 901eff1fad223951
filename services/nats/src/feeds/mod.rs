//! What a leader offers outsiders on NATS: live views, checkpoints, and a way in for their events.

mod checkpoints;
mod ingest;
mod ingest_stream;
mod replies;
mod views;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::Context;
use async_nats::jetstream::message::StreamMessage;
use async_nats::jetstream::stream::{Config, Stream};
use deedlog_chain::Seq;
use deedlog_node::Node;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use crate::Broker;
use crate::broker::{Fault, find_stream};
use crate::events::{Events, Label};

pub use self::ingest_stream::flush_ingest;

const RETRY: Duration = Duration::from_millis(500);
const START_WAIT: Duration = Duration::from_secs(2);
/// A session that lasted this long had recovered, so its fault is news.
const STEADY_AFTER: Duration = Duration::from_secs(60);
/// While nothing happens, a stream is checked this often for having been lost.
const CHECK_EVERY: Duration = Duration::from_secs(1);

pub struct Feeds {
    broker: Broker,
    node: Arc<Node>,
    /// Whether ingest has started, or has failed to.
    ingest_tried: watch::Sender<bool>,
}

impl Feeds {
    pub fn new(broker: Broker, node: Arc<Node>) -> Self {
        Self { broker, node, ingest_tried: watch::Sender::new(false) }
    }

    /// Waits a moment for ingest to start, so that a node which says that it is up answers publishers.
    pub fn settled(&self) -> impl Future<Output = ()> + use<> {
        let is_due = self.broker.settings().ingest && self.node.ledger.leads();
        let mut tried = self.ingest_tried.subscribe();
        async move { drop(timeout(START_WAIT, tried.wait_for(|tried| *tried || !is_due)).await) }
    }

    /// Works whenever the node leads, until it is dropped, which is safe at any point.
    pub async fn run(self) {
        self.node.ledger.while_leading(|| self.lead()).await;
    }

    async fn lead(&self) {
        let ingest = async {
            if self.broker.settings().ingest {
                keep_up("not taking events from NATS; they wait there", || async {
                    let fault = self.ingest().await;
                    self.ingest_tried.send_replace(true);
                    fault
                })
                .await;
            }
        };
        let publish =
            keep_up("not publishing views to NATS; they will be caught up", || self.publish());
        tokio::join!(publish, ingest);
    }

    async fn publish(&self) -> Result<Infallible, Fault> {
        let context = &self.connect().await?;
        let node = &self.node;

        tokio::select! {
            fault = self.view(context, "activity", |after| node.activity.changes(after)) => fault,
            fault = self.view(context, "memory", |after| node.memory.changes(after)) => fault,
            fault = self.view(context, "revisions", |after| node.memory.revision_changes(after)) => fault,
            fault = self.checkpoints(context) => fault,
        }
    }

    async fn connect(&self) -> Result<Context, Fault> {
        let context = self.broker.connect().await?;
        self.check_name_is_ours(&context).await?;
        Ok(context)
    }

    /// The subjects under a ledger's name belong to whoever wrote the last entry there.
    async fn check_name_is_ours(&self, context: &Context) -> Result<(), Fault> {
        let subjects = self.broker.subjects();
        let Some(stream) = find_stream(context, &subjects.stream()).await? else { return Ok(()) };
        let events = Events { context: context.clone(), stream, subjects };
        let Some(last) = events.end().await?.last else { return Ok(()) };
        if last.is_in(self.node.ledger.reader()) {
            return Ok(());
        }
        Err(format!("the stream {} is not this node's", events.subjects.stream()).into())
    }

    /// The entry that a message is about, if this ledger has that very entry.
    fn our_entry(&self, message: &StreamMessage) -> Option<Seq> {
        let label = Label::of(message.sequence, &message.headers);
        (!label.is_stray() && label.is_in(self.node.ledger.reader())).then_some(label.seq)
    }

    fn subject(&self, rest: &str) -> String {
        self.broker.subjects().subject(rest)
    }

    /// A stream of one of these feeds.
    fn stream_config(&self, feed: &str, subject: &str) -> Config {
        Config {
            name: self.broker.subjects().stream_of(feed),
            subjects: vec![subject.to_owned()],
            ..Config::default()
        }
    }
}

/// The last message, unless the stream was empty when it was last asked about.
async fn last_message(stream: &Stream, subject: &str) -> Result<Option<StreamMessage>, Fault> {
    // nats-server 2.9 crashes when it is asked for a message of a stream that it is still creating.
    if stream.cached_info().state.messages == 0 {
        return Ok(None);
    }
    Ok(Some(stream.get_last_raw_message_by_subject(subject).await?))
}

/// Starts a session again after each fault, and warns of each new kind of fault.
async fn keep_up<S>(warning: &str, session: impl Fn() -> S)
where
    S: Future<Output = Result<Infallible, Fault>>,
{
    let mut last = String::new();
    loop {
        let began = Instant::now();
        let Err(fault) = session().await.map_err(|fault| fault.to_string());
        if fault != last || began.elapsed() > STEADY_AFTER {
            tracing::warn!(%fault, "{warning}");
        }
        last = fault;
        sleep(RETRY).await;
    }
}
