//! One node and one broker: how soon subscribers hear, how fast the relay and ingest go, and what a
//! subscriber that stops reading costs.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use async_nats::{Client, Subscriber};
use deedlog_client::proto::{NewEvent, SubscribeRequest, new_event};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::time::{sleep, sleep_until, timeout};

use crate::load::CONTENT_BYTES;
use crate::measure::{Latencies, Resident, per_second};
use crate::options::Options;
use crate::peers::brokers::Brokers;
use crate::prose::Prose;
use crate::report;
use crate::scratch::{Node, Scratch};

const BATCH: usize = 1000;
const PACE: Duration = Duration::from_millis(1);
const PUBLISHERS: usize = 64;
const PATIENCE: Duration = Duration::from_secs(120);

pub(super) async fn run(options: &Options) -> Result<()> {
    delivery(options.scaled(10_000)).await?;
    catch_up(options.scaled(200)).await?;
    ingest(options.scaled(10_000)).await?;
    for batches in [options.scaled(100), options.scaled(300)] {
        let alone = flood(batches, false).await?;
        let burdened = flood(batches, true).await?;
        report::row(format!("node after {} entries, no subscriber", batches * BATCH), alone);
        report::row("  with a NATS and a gRPC subscriber that read nothing", burdened);
    }
    Ok(())
}

/// Appends are sent on the clock, whether or not the last was answered, and timed from when they were sent.
async fn delivery(count: usize) -> Result<()> {
    let broker = Brokers::start(1).await?;
    let node = serve(Scratch::new()?, &broker).await?;
    let nats = async_nats::connect(&broker.urls[0]).await?;
    let entries = arrivals(subscribe(&nats, "deedlog.main.events.intent.decided").await?, count);
    let rows = arrivals(subscribe(&nats, "deedlog.main.views.activity").await?, count);
    let mut prose = Prose::new(0);
    let client = &node.client;
    let began = Instant::now();
    let appends = stream::iter(0..count).then(async |number: usize| {
        sleep_until((began + PACE * number as u32).into()).await;
        number
    });
    let appends = appends.map(|number| {
        let event = decision(number, &mut prose);
        async move {
            let sent = Instant::now();
            anyhow::Ok((client.append(vec![event]).await?[0].seq, sent))
        }
    });
    let appends = async {
        let sent: Vec<(u64, Instant)> = appends.buffer_unordered(count).try_collect().await?;
        anyhow::Ok((sent, per_second(count, began.elapsed())))
    };
    let ((mut sent, rate), entries, rows) = tokio::try_join!(appends, entries, rows)?;
    sent.sort_unstable();
    let subscribers = [
        (format!("from append to a NATS subscriber, at {rate:.0} a second"), entries),
        ("  to a subscriber of the activity view".into(), rows),
    ];
    for (what, heard) in subscribers {
        let seqs = |times: &[(u64, Instant)]| times.iter().map(|(seq, _)| *seq).collect::<Vec<_>>();
        ensure!(
            seqs(&heard) == seqs(&sent),
            "a subscriber missed an entry, or got one out of order"
        );
        let waits = heard.iter().zip(&sent).map(|((_, heard), (_, sent))| *heard - *sent);
        report::latency(what, &waits.collect::<Latencies>());
    }
    Ok(())
}

/// Timed from the start of the process, on a ledger that the broker has never seen.
async fn catch_up(batches: usize) -> Result<()> {
    let broker = Brokers::start(1).await?;
    let node = Scratch::new()?.serve().await?;
    fill(&node, batches).await?;
    node.settle().await?;
    let stopped = node.stop().await?;
    let began = Instant::now();
    let node = serve(stopped, &broker).await?;
    let elapsed = began.elapsed();
    let size = node.status().await?.size;
    let jetstream = async_nats::jetstream::new(async_nats::connect(&broker.urls[0]).await?);
    let held = jetstream.get_stream("DEEDLOG_MAIN").await?.cached_info().state.messages;
    ensure!(held == size, "the stream holds {held} of {size} entries");
    let rate = per_second(size as usize, elapsed);
    report::row(format!("the relay catches up on {size} entries"), format!("{rate:.0} entries/s"));
    Ok(())
}

async fn ingest(count: usize) -> Result<()> {
    let broker = Brokers::start(1).await?;
    let node = serve(Scratch::new()?, &broker).await?;
    let nats = async_nats::connect(&broker.urls[0]).await?;
    let mut prose = Prose::new(0);
    let mut publish = |number: usize| {
        let text = prose.bytes(CONTENT_BYTES);
        let event = json!({ "id": format!("n{number}"), "kind": "custom.note", "content": { "text": text } });
        let reply = nats.request("deedlog.main.ingest.bench", event.to_string().into());
        async move {
            let reply: Value = serde_json::from_slice(&reply.await?.payload)?;
            ensure!(reply["hash"].is_string(), "an event was rejected: {reply}");
            anyhow::Ok(())
        }
    };
    let ready = Instant::now();
    while let Err(error) =
        timeout(Duration::from_secs(1), publish(count)).await.map_err(anyhow::Error::from).flatten()
    {
        ensure!(ready.elapsed() < PATIENCE, "ingest did not start: {error}");
        sleep(Duration::from_millis(10)).await;
    }
    let before = node.status().await?.size;
    let began = Instant::now();
    stream::iter(0..count).map(publish).buffer_unordered(PUBLISHERS).try_collect::<()>().await?;
    let rate = per_second(count, began.elapsed());
    ensure!(node.status().await?.size - before == count as u64, "an event was lost or doubled");
    report::row(format!("ingest, {PUBLISHERS} requests at a time"), format!("{rate:.0} events/s"));
    Ok(())
}

/// The node's memory once it has taken and relayed the entries, which subscribers may leave unread.
async fn flood(batches: usize, with_subscribers: bool) -> Result<Resident> {
    let broker = Brokers::start(1).await?;
    let node = serve(Scratch::new()?, &broker).await?;
    let first = node.status().await?.size + 1;
    let mut stalled = None;
    if with_subscribers {
        // NATS clients read all the time, so this one is a bare socket.
        let mut socket = TcpStream::connect(broker.urls[0].trim_start_matches("nats://")).await?;
        socket
            .write_all(b"CONNECT {\"verbose\":false,\"headers\":true}\r\nSUB deedlog.> 1\r\n")
            .await?;
        let own = deedlog_client::Client::unix(
            deedlog_client::Socket::in_dir(node.scratch.file("data")),
            None,
        );
        stalled = Some((
            socket,
            own.subscribe(SubscribeRequest { from_seq: first, ..Default::default() }).await?,
        ));
    }
    fill(&node, batches).await?;
    relayed(&node).await?;
    let resident = node.resident()?;
    if let Some((_, mut entries)) = stalled {
        for seq in first..first + (batches * BATCH) as u64 {
            let entry = entries.try_next().await?.context("the subscription ended")?;
            ensure!(entry.seq == seq, "the slow subscriber missed entry {seq}");
        }
    }
    Ok(resident)
}

/// Returns once the relay has caught up.
async fn serve(scratch: Scratch, broker: &Brokers) -> Result<Node> {
    let config = json!({ "nats": { "url": broker.urls[0], "ingest": true } });
    fs::write(scratch.file("deedlog.json"), config.to_string())?;
    let node = scratch.serve().await?;
    relayed(&node).await?;
    Ok(node)
}

async fn relayed(node: &Node) -> Result<()> {
    let began = Instant::now();
    loop {
        let status = node.status().await?;
        if status.nats.is_some_and(|relay| relay.problem.is_none() && relay.seq >= status.size) {
            return Ok(());
        }
        ensure!(began.elapsed() < PATIENCE, "the relay is stuck: {}", node.scratch.log());
        sleep(Duration::from_millis(20)).await;
    }
}

async fn fill(node: &Node, batches: usize) -> Result<()> {
    let mut prose = Prose::new(0);
    for batch in 0..batches {
        let events = (batch * BATCH..).take(BATCH).map(|number| decision(number, &mut prose));
        node.client.append(events.collect()).await?;
    }
    Ok(())
}

/// A refusal: one entry, which makes a whole activity row.
fn decision(number: usize, prose: &mut Prose) -> NewEvent {
    let facts =
        json!({ "decision": "denied", "server": "fs", "tool": "write_file", "agent": "bench" });
    let content = json!({ "reason": prose.bytes(CONTENT_BYTES) });
    NewEvent {
        kind: "intent.decided".into(),
        stream: format!("call/c{number}"),
        facts: Some(new_event::Facts::FactsJson(facts.to_string())),
        content: content.to_string().into(),
        ..NewEvent::default()
    }
}

async fn subscribe(nats: &Client, subject: &'static str) -> Result<Subscriber> {
    let subscriber = nats.subscribe(subject).await?;
    nats.flush().await?;
    Ok(subscriber)
}

/// The seq of each message, and when it came.
async fn arrivals(mut subscriber: Subscriber, count: usize) -> Result<Vec<(u64, Instant)>> {
    let mut heard = Vec::with_capacity(count);
    while heard.len() < count {
        let message = timeout(PATIENCE, subscriber.next()).await?.context("the broker is gone")?;
        let seq = message.headers.as_ref().and_then(|headers| headers.get("Deedlog-Seq"));
        heard.push((seq.context("a message has no seq")?.as_str().parse()?, Instant::now()));
    }
    Ok(heard)
}
