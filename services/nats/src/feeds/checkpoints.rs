//! Publishes the signed note whenever there is a new one, or the stream has lost it.

use std::convert::Infallible;
use std::time::Duration;

use async_nats::jetstream::Context;
use async_nats::jetstream::stream::Config;
use tokio::time::{Instant, sleep};

use super::{CHECK_EVERY, Feeds, last_message};
use crate::broker::Fault;

const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A later checkpoint proves all that an earlier one did, so the oldest can go.
const MAX_KEPT: i64 = 100_000;

impl Feeds {
    pub(super) async fn checkpoints(&self, context: &Context) -> Result<Infallible, Fault> {
        let subject = self.subject("checkpoints");
        let config =
            Config { max_messages: MAX_KEPT, ..self.stream_config("checkpoints", &subject) };
        let mut stream = self.broker.stream(context, config).await?;
        loop {
            let mut published = last_message(&stream, &subject).await?.map(|last| last.payload);
            let asked = Instant::now();
            while asked.elapsed() < CHECK_EVERY {
                let note = self.node.proofs.last_checkpoint().await?.to_string().into();
                if published.as_ref() != Some(&note) {
                    context.publish(subject.clone(), published.insert(note).clone()).await?.await?;
                }
                sleep(LOOK_EVERY).await;
            }
            stream.info().await?;
        }
    }
}
