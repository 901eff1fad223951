//! One message for each entry that changes a view. As with the relay, the stream says where to go on.

use std::convert::Infallible;
use std::time::Duration;

use async_nats::HeaderMap;
use async_nats::header::NATS_EXPECTED_LAST_SEQUENCE;
use async_nats::jetstream::Context;
use async_nats::jetstream::stream::{Config, Stream};
use deedlog_chain::Seq;
use deedlog_command::{Change, Changes, Error};
use futures::future::join_all;
use serde::Serialize;
use tokio::time::{Instant, sleep, timeout};

use super::{CHECK_EVERY, Feeds, last_message};
use crate::broker::Fault;
use crate::subjects::{HASH_HEADER, SEQ_HEADER};

/// Entries gather for this long, so that views stay off the path of appends.
const GATHER: Duration = Duration::from_millis(20);

/// A limit of age would empty a quiet stream, which is then taken for wiped.
const MAX_KEPT: i64 = 1_000_000;

#[derive(Serialize)]
struct Message<R> {
    seq: Seq,
    /// The `seq` of the message before, by which a subscriber sees a gap.
    previous_seq: Seq,
    rows: Vec<R>,
}

/// The stream's last message.
#[derive(Clone, Copy, PartialEq)]
struct Tail {
    seq: Seq,
    stream_sequence: u64,
}

impl Feeds {
    pub(super) async fn view<R: Serialize, F>(
        &self,
        context: &Context,
        view: &str,
        read: impl Fn(Seq) -> F,
    ) -> Result<Infallible, Fault>
    where
        F: Future<Output = Result<Changes<R>, Error>>,
    {
        let subject = self.subject(&format!("views.{view}"));
        let ledger = self.node.ledger.reader();
        let config = Config { max_messages: MAX_KEPT, ..self.stream_config(view, &subject) };
        let mut stream = self.broker.stream(context, config).await?;
        let mut tail = self.find_tail(context, &stream, &subject).await?;
        let mut read_to = tail.seq;
        let mut heard = Instant::now();
        loop {
            if heard.elapsed() >= CHECK_EVERY {
                stream.info().await?;
                let found = self.find_tail(context, &stream, &subject).await?;
                if found != tail {
                    tail = found;
                    read_to = found.seq;
                }
                heard = Instant::now();
            }
            if ledger.head() <= read_to {
                let _ = timeout(CHECK_EVERY, ledger.wait_for(read_to.next())).await;
                sleep(GATHER).await;
            }
            let Changes { through, changes } = read(read_to).await?;
            let mut acks = Vec::with_capacity(changes.len());
            for Change { seq, hash, rows } in changes {
                let mut headers = HeaderMap::new();
                headers.insert(SEQ_HEADER, seq.to_string());
                headers.insert(HASH_HEADER, hash.to_string());
                headers.insert(NATS_EXPECTED_LAST_SEQUENCE, tail.stream_sequence.to_string());

                let json = serde_json::to_vec(&Message { seq, previous_seq: tail.seq, rows })?;
                acks.push(
                    context.publish_with_headers(subject.clone(), headers, json.into()).await?,
                );
                tail = Tail { seq, stream_sequence: tail.stream_sequence + 1 };
            }
            let acks = join_all(acks.into_iter().map(IntoFuture::into_future)).await;
            // A stray that takes one message's sequence lets the messages behind that one in.
            if acks.windows(2).any(|pair| pair[0].is_err() && pair[1].is_ok()) {
                stream.purge().await?;
            }
            acks.into_iter().try_for_each(|ack| ack.map(drop))?;
            read_to = through;
        }
    }

    /// A stream that shows entries which this ledger lacks is emptied, and so filled afresh.
    async fn find_tail(
        &self,
        context: &Context,
        stream: &Stream,
        subject: &str,
    ) -> Result<Tail, Fault> {
        let stream_sequence = stream.cached_info().state.last_sequence;
        let Some(last) = last_message(stream, subject).await? else {
            return Ok(Tail { seq: Seq(0), stream_sequence });
        };
        if let Some(seq) = self.our_entry(&last) {
            return Ok(Tail { seq, stream_sequence });
        }
        self.check_name_is_ours(context).await?;
        stream.purge().await?;
        Ok(Tail { seq: Seq(0), stream_sequence })
    }
}
