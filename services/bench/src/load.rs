//! The events and the writers that every store is given.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::Result;
use bytes::Bytes;
use deedlog_client::proto::NewEvent;
use futures::future::try_join_all;
use rand::rngs::StdRng;
use rand::{Rng, RngExt, SeedableRng};

use crate::measure::{Latencies, per_second};
use crate::options::Options;
use crate::prose::Prose;

pub(crate) const CONTENT_BYTES: usize = 600;
pub(crate) const KIND: &str = "custom.note";
const RANDOM_BYTES: usize = CONTENT_BYTES / 3;
/// Far more than a compressor looks back over, so that it gains nothing when a passage comes again.
const PROSE_BYTES: usize = 16 << 20;
const ALPHABET: &[u8; 64] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/// Makes content quickly enough to do so while the clock runs.
pub(crate) struct Filler {
    prose: String,
    random: StdRng,
}

impl Filler {
    /// For about so many events.
    pub(crate) fn new(events: usize) -> Self {
        let length = events.saturating_add(1).saturating_mul(CONTENT_BYTES).min(PROSE_BYTES);
        Self { prose: Prose::new(0).bytes(length), random: StdRng::seed_from_u64(0) }
    }

    /// [`CONTENT_BYTES`] in all: `before`, a third of random characters, prose, and `after`.
    pub(crate) fn between(&mut self, before: &str, after: &str) -> Bytes {
        let mut random = [0; RANDOM_BYTES];
        self.random.fill_bytes(&mut random);
        let random = random.map(|byte| ALPHABET[usize::from(byte) % ALPHABET.len()]);
        let length = CONTENT_BYTES - RANDOM_BYTES - before.len() - after.len();
        let prose = &self.prose[self.random.random_range(0..self.prose.len() - length)..][..length];
        [before.as_bytes(), &random, prose.as_bytes(), after.as_bytes()].concat().into()
    }
}

pub(crate) fn notes(contents: &[Bytes]) -> Vec<NewEvent> {
    let note = |content: &Bytes| NewEvent {
        kind: KIND.into(),
        content: content.clone(),
        ..NewEvent::default()
    };
    contents.iter().map(note).collect()
}

/// So many writers, each with so many requests, one after another, of so many events.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    pub(crate) writers: usize,
    pub(crate) requests: usize,
    pub(crate) batch: usize,
}

impl Load {
    /// One writer, 64 writers, and four with batches, each with its number of requests at scale 1.
    pub(crate) fn usual(options: &Options, requests: [usize; 3]) -> [Self; 3] {
        let [alone, crowd, batches] = requests.map(|count| options.scaled(count));
        [(1, alone, 1), (64, crowd, 1), (4, batches, 1_000)]
            .map(|(writers, requests, batch)| Self { writers, requests, batch })
    }

    pub(crate) fn events(self) -> usize {
        self.writers * self.requests * self.batch
    }

    /// That of every event. It is the same at each call.
    pub(crate) fn contents(self) -> Vec<Bytes> {
        let mut filler = Filler::new(self.events());
        (0..self.events()).map(|_| filler.between("", "")).collect()
    }

    /// A connection for each writer, or whatever else it needs.
    pub(crate) async fn connect<W>(self, open: impl AsyncFn() -> Result<W>) -> Result<Vec<W>> {
        try_join_all((0..self.writers).map(|_| open())).await
    }

    /// Runs all writers at once. A request is given its writer, and the content of its events.
    pub(crate) async fn drive<W>(
        self,
        writers: &[W],
        contents: &[Bytes],
        request: impl AsyncFn(&W, &[Bytes]) -> Result<()>,
    ) -> Result<Timing> {
        let request = &request;
        let began = Instant::now();
        let shares = contents.chunks(self.requests * self.batch).enumerate();
        let writing = shares.map(|(writer, own)| {
            Latencies::of(self.requests, async move |number| {
                request(&writers[writer], &own[number * self.batch..][..self.batch]).await
            })
        });
        let latencies = try_join_all(writing).await?;
        Ok(self.timing(began.elapsed(), latencies))
    }

    pub(crate) fn timing(self, elapsed: Duration, of_writers: Vec<Latencies>) -> Timing {
        Timing { rate: per_second(self.events(), elapsed), latencies: Latencies::merge(of_writers) }
    }
}

impl fmt::Display for Load {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.writers, self.batch) {
            (1, 1) => write!(f, "1 writer, single events"),
            (writers, 1) => write!(f, "{writers} writers, single events"),
            (writers, batch) => write!(f, "{writers} writers, batches of {batch}"),
        }
    }
}

pub(crate) struct Timing {
    /// Events a second.
    pub(crate) rate: f64,
    pub(crate) latencies: Latencies,
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.0} events/s; a request {}", self.rate, self.latencies)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn every_store_gets_the_same_distinct_events_of_600_bytes() {
        let load = Load { writers: 2, requests: 3, batch: 5 };
        let contents = load.contents();
        assert_eq!(contents, load.contents());
        assert!(contents.iter().all(|content| content.len() == 600));
        assert_eq!(
            contents.iter().map(|content| &content[..200]).collect::<HashSet<_>>().len(),
            30
        );
    }
}
