//! Publishes every entry, in order and once. It reads from the ledger, so it never delays an append,
//! and it learns where to go on from the stream itself, so a broker that lost messages is refilled.

use std::convert::Infallible;
use std::time::Duration;

use deedlog_chain::Seq;
use deedlog_store::{Detail, Reader};
use tokio::sync::watch;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use crate::broker::{Broker, Fault};
use crate::events::{CHECK_EVERY, Events, RETRY, Sent, Tail, WINDOW};

/// While appends keep coming, entries for a replicated stream gather for this long. Its servers
/// spend far less on one long page than on many short ones, and commits wait for the same servers.
const GATHER: Duration = Duration::from_millis(25);

#[derive(Debug, Clone, Default)]
pub struct Progress {
    pub stream: String,
    /// The last entry that JetStream has.
    pub seq: Seq,
    pub problem: Option<String>,
}

impl Progress {
    pub fn connecting(broker: &Broker) -> watch::Sender<Self> {
        let stream = broker.subjects().stream();
        let problem = Some("connecting".into());
        watch::Sender::new(Self { stream, seq: Seq(0), problem })
    }
}

pub struct Relay {
    pub broker: Broker,
    pub ledger: Reader,
    pub progress: watch::Sender<Progress>,
}

impl Relay {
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
        let events = Events::open(&self.broker).await?;
        let mut tail = self.find_tail(&events).await?;
        if !events.expects_ids() {
            events.delete_after_gap().await?;
            tail = self.find_tail(&events).await?;
        }
        loop {
            self.reached(tail.seq);
            if timeout(CHECK_EVERY, self.ledger.wait_for(tail.seq.next())).await == Ok(true) {
                self.catch_up(&events, &mut tail).await?;
            } else {
                tail = self.find_tail(&events).await?;
            }
        }
    }

    /// Each page is read and sent while the broker stores the one before.
    async fn catch_up(&self, events: &Events, tail: &mut Tail) -> Result<(), Fault> {
        if !events.expects_ids() {
            // It goes alone, so that no entry lands behind strays that came during a pause.
            self.send_page(events, tail, 1).await?.stored().await?;
        }
        let mut sent = self.send_page(events, tail, WINDOW).await?;
        while tail.seq < self.ledger.head() {
            if !events.expects_ids() && self.ledger.head().0 - tail.seq.0 < WINDOW as u64 {
                sleep(GATHER).await;
            }
            let before = std::mem::replace(&mut sent, self.send_page(events, tail, WINDOW).await?);
            self.reached(before.stored().await?);
        }
        sent.stored().await.map(drop)
    }

    async fn send_page(
        &self,
        events: &Events,
        tail: &mut Tail,
        limit: usize,
    ) -> Result<Sent, Fault> {
        let ledger = self.ledger.clone();
        let next = tail.seq.next();
        let page = spawn_blocking(move || ledger.page(next, limit, Detail::Facts)).await??;
        events.send(page, tail).await
    }

    fn reached(&self, seq: Seq) {
        self.progress.send_modify(|progress| (progress.seq, progress.problem) = (seq, None));
    }

    async fn find_tail(&self, events: &Events) -> Result<Tail, Fault> {
        let end = events.end().await?;
        if end.last.is_some_and(|last| !last.is_in(&self.ledger)) {
            return Err(events.foreign().into());
        }
        Ok(end.tail())
    }
}
