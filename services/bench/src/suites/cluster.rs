//! A leader and a follower on JetStream: the replicated rate beside the broker's own, how fast a
//! follower catches up, and how soon it takes over.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use deedlog_client::proto::{
    CreateKeyRequest, GetCheckpointRequest, Key, NewEvent, StatusResponse,
};
use tokio::time::sleep;

use crate::load::{KIND, Load, notes};
use crate::measure::{Latencies, per_second};
use crate::options::Options;
use crate::peers::brokers::Brokers;
use crate::report;
use crate::scratch::{Node, Scratch};

const PATIENCE: Duration = Duration::from_secs(120);

pub(super) async fn run(options: &Options) -> Result<()> {
    for (servers, ack) in [(3, "replicated"), (1, "replicated"), (1, "local")] {
        let brokers = Brokers::start(servers).await?;
        let replicated = ack == "replicated";
        let leader = brokers.member(ack)?.serve().await?;
        until(&leader, |status| status.role == "leader").await?;
        report::row(format!("ack {ack}"), format!("nats-servers: {servers}"));
        for load in Load::usual(options, [1_000, 200, 25]) {
            let writers = leader.publishers(load.writers).await?;
            let contents = load.contents();
            let began = Instant::now();
            let appending = load.drive(&writers, &contents, async |writer, contents| {
                Ok(writer.append(notes(contents)).await.map(drop)?)
            });
            report::row(format!("  {load}"), appending.await?);
            // The relay would otherwise slow down whatever is measured next.
            until_relayed(&leader).await?;
            let relayed = per_second(load.events(), began.elapsed());
            report::row("    until all are on events.>", format!("{relayed:.0} events/s"));
            if replicated {
                report::row("    bare JetStream", brokers.publish(load).await?);
            }
        }
        beside_bulk(&leader, options).await?;
        let follower = catch_up(&leader, brokers.member(ack)?).await?;
        if replicated {
            take_over(leader, &follower).await?;
        }
    }
    Ok(())
}

async fn until(node: &Node, holds: impl Fn(&StatusResponse) -> bool) -> Result<()> {
    let began = Instant::now();
    while !holds(&node.status().await?) {
        ensure!(began.elapsed() < PATIENCE, "a node is stuck: {}", node.scratch.log());
        sleep(Duration::from_millis(10)).await;
    }
    Ok(())
}

async fn until_relayed(leader: &Node) -> Result<()> {
    until(leader, |status| status.nats.as_ref().is_some_and(|nats| nats.seq >= status.size)).await
}

/// How long one small append takes, as a call's does, while four writers send batches.
async fn beside_bulk(leader: &Node, options: &Options) -> Result<()> {
    let bulk = Load { writers: 4, requests: options.scaled(8), batch: 3_000 };
    let writers = leader.publishers(bulk.writers).await?;
    let contents = bulk.contents();
    let bulk_work = bulk.drive(&writers, &contents, async |writer, contents| {
        Ok(writer.append(notes(contents)).await.map(drop)?)
    });
    let small = Latencies::of(options.scaled(20), async |_| {
        Ok(leader.client.append(notes(&contents[..1])).await.map(drop)?)
    });
    let (_, small) = tokio::try_join!(bulk_work, small)?;
    report::row("  one event, beside batches of 3,000", small);
    Ok(())
}

/// Timed from the start of the process, on an empty directory.
async fn catch_up(leader: &Node, scratch: Scratch) -> Result<Node> {
    let key = Some(Key { name: "follower".into(), role: "auditor".into(), ..Key::default() });
    let secret = leader.client.create_key(CreateKeyRequest { key }).await?.secret;
    let signed = leader.client.checkpoint(GetCheckpointRequest {}).await?;
    until_relayed(leader).await?;
    leader.settle().await?;

    let mut command = scratch.deedlog(&["serve", "--listen", "127.0.0.1:0"])?;
    command.args(["--follow", &leader.url().await?, "--verifier-key", &signed.verifier_key]);
    command.arg("--signing-key").arg(leader.scratch.file("data/signing.key"));
    command.env("DEEDLOG_KEY", secret);
    let began = Instant::now();
    let follower = scratch.serve_by(command).await?;
    until(&follower, |status| status.size >= signed.size).await?;
    let rate = per_second(signed.size as usize, began.elapsed());
    let what = format!("  a new follower copies {} entries", signed.size);
    report::row(what, format!("{rate:.0} entries/s"));

    until(&follower, |status| status.signed >= signed.size).await?;
    let copied = follower.client.checkpoint(GetCheckpointRequest {}).await?;
    ensure!(copied.note == signed.note, "the follower has another checkpoint");
    Ok(follower)
}

async fn take_over(leader: Node, follower: &Node) -> Result<()> {
    let _kept_for_its_key = leader.kill().await?;
    let began = Instant::now();
    until(follower, |status| status.role == "leader").await?;
    follower.client.append(vec![NewEvent { kind: KIND.into(), ..NewEvent::default() }]).await?;
    let seconds = format!("{:.1} s", began.elapsed().as_secs_f64());
    report::row("  from kill -9 of the leader to the follower's first append", seconds);
    Ok(())
}
