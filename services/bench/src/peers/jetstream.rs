//! One JetStream server that syncs each message before it acknowledges it.

use std::fs;

use anyhow::Result;
use async_nats::jetstream::{self, stream};
use bytes::Bytes;
use rustix::process::Signal;
use serde_json::json;

use super::server::{Server, free_port, installed};
use crate::load::{Load, Timing};
use crate::scratch::Scratch;

const STREAM: &str = "events";

pub(super) async fn append(load: Load, contents: &[Bytes]) -> Result<(Timing, u64)> {
    let scratch = Scratch::new()?;
    let address = format!("127.0.0.1:{}", free_port()?);
    // A server before 2.10 does not know sync_interval, and will not start.
    let store = json!({ "store_dir": scratch.file("store"), "sync_interval": "always" });
    let config = json!({ "listen": address, "jetstream": store });
    fs::write(scratch.file("nats.conf"), format!("{config:#}"))?;
    let mut command = installed("nats/usr/sbin/nats-server")?;
    command.arg("--config").arg(scratch.file("nats.conf"));
    let mut server = Server::spawn(&mut command, scratch.file("log"), Signal::KILL)?;

    let connect = async || Ok(jetstream::new(async_nats::connect(&address).await?));
    let config = stream::Config { name: STREAM.into(), ..stream::Config::default() };
    let mut stream = server.ready(&connect).await?.create_stream(config).await?;
    let writers = load.connect(&connect).await?;
    let timing = load.drive(&writers, contents, async |writer, contents| {
        for content in contents {
            writer.publish(STREAM, content.clone()).await?.await?;
        }
        Ok(())
    });
    Ok((timing.await?, stream.info().await?.state.messages))
}
