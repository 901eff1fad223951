//! A connection to each of a broker's servers. NATS forwards a message over one route at most, so
//! where a route is cut, only some of the servers reach a stream. Requests go by one that does.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use async_nats::jetstream::Context;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use parking_lot::Mutex;
use tokio::time::{Instant, interval};

use crate::broker::{Broker, Fault};

/// A question with no answer after this long is put to the next server too.
const STAGGER: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(3);

pub struct Links {
    broker: Broker,
    connections: Vec<Mutex<Option<Context>>>,
    /// The server that answered last.
    preferred: AtomicUsize,
}

impl Links {
    pub fn new(broker: Broker) -> Self {
        let connections = (0..broker.server_count()).map(|_| Mutex::default()).collect();
        Self { broker, connections, preferred: AtomicUsize::new(0) }
    }

    /// The connection that answered last.
    pub async fn preferred(&self) -> Result<Context, Fault> {
        self.connection(self.preferred.load(Ordering::Relaxed)).await
    }

    /// Drops the preferred connection, and prefers the next.
    pub fn move_on(&self) {
        let server = self.preferred.load(Ordering::Relaxed);
        self.connections[server].lock().take();
        self.preferred.store((server + 1) % self.connections.len(), Ordering::Relaxed);
    }

    /// The first good answer by way of any server. `question` must be safe to ask many times at once.
    pub async fn ask<T, F>(&self, question: impl Fn(Context) -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let count = self.connections.len();
        let question = &question;
        let attempt = |server: usize| async move {
            (server, async { question(self.connection(server).await?).await }.await)
        };
        let began = Instant::now();
        let mut next = self.preferred.load(Ordering::Relaxed);
        let mut turns = interval(STAGGER);
        turns.reset();
        let mut attempts = FuturesUnordered::from_iter([attempt(next)]);
        let mut failures = 0;
        while began.elapsed() < PATIENCE {
            tokio::select! {
                Some((server, answer)) = attempts.next() => {
                    if answer.is_ok() {
                        self.preferred.store(server, Ordering::Relaxed);
                        return answer;
                    }
                    self.connections[server].lock().take();
                    failures += 1;
                    if failures == count {
                        return answer;
                    }
                }
                _ = turns.tick() => {}
            }
            next = (next + 1) % count;
            attempts.push(attempt(next));
        }
        self.connections.iter().for_each(|connection| drop(connection.lock().take()));
        Err("JetStream does not answer".into())
    }

    async fn connection(&self, server: usize) -> Result<Context, Fault> {
        if let Some(open) = self.connections[server].lock().clone() {
            return Ok(open);
        }
        let opened = self.broker.connect_to(server).await?;
        Ok(self.connections[server].lock().insert(opened).clone())
    }
}
