//! The brokers that nodes relay to: the nats-server on the PATH.

use std::fs;
use std::process::Command;

use anyhow::Result;
use async_nats::jetstream::{self, stream};
use futures::future::try_join_all;
use rustix::process::Signal;
use serde_json::json;

use super::server::{Server, free_port};
use crate::load::{Load, Timing};
use crate::scratch::Scratch;

const BARE_STREAM: &str = "bare";

/// One nats-server or a cluster, with its default settings: it answers before it syncs.
pub(crate) struct Brokers {
    pub(crate) urls: Vec<String>,
    _servers: Vec<Server>,
    _scratch: Scratch,
}

impl Brokers {
    pub(crate) async fn start(count: usize) -> Result<Self> {
        let ports = || (0..count).map(|_| free_port()).collect::<Result<Vec<_>>>();
        let url = |port: &u16| format!("nats://127.0.0.1:{port}");
        let scratch = Scratch::new()?;
        let routes = ports()?;
        let ports = ports()?;
        let routes = Vec::from_iter(routes.iter().map(url));
        let mut servers = Vec::new();
        for (port, route) in ports.iter().zip(&routes) {
            let mut command = Command::new("nats-server");
            let name = port.to_string();
            command.args(["--jetstream", "--addr", "127.0.0.1", "--port", &name, "--name", &name]);
            command.arg("--store_dir").arg(scratch.file(&name));
            if count > 1 {
                command.args(["--cluster_name", "bench", "--cluster", route]);
                command.args(["--routes", &routes.join(",")]);
            }
            let log = scratch.file(&format!("{name}.log"));
            let mut server = Server::spawn(&mut command, log, Signal::KILL)?;
            server.ready(async || Ok(async_nats::connect(url(port)).await?)).await?;
            servers.push(server);
        }
        Ok(Self { urls: ports.iter().map(url).collect(), _servers: servers, _scratch: scratch })
    }

    /// A directory whose node joins through these.
    pub(crate) fn member(&self, ack: &str) -> Result<Scratch> {
        let config = json!({ "nats": { "url": self.urls.join(","), "ack": ack } });
        let scratch = Scratch::new()?;
        fs::write(scratch.file("deedlog.json"), config.to_string())?;
        Ok(scratch)
    }

    /// The same content, a message each with no headers, to a stream of as many replicas.
    pub(crate) async fn publish(&self, load: Load) -> Result<Timing> {
        let connect = async || Ok(jetstream::new(async_nats::connect(&self.urls).await?));
        let writers = load.connect(connect).await?;
        let contents = load.contents();
        let name = BARE_STREAM.into();
        let num_replicas = self.urls.len();
        let config = stream::Config { name, num_replicas, ..stream::Config::default() };
        writers[0].get_or_create_stream(config).await?;
        let publishing = load.drive(&writers, &contents, async |writer, contents| {
            let mut acks = Vec::new();
            for content in contents {
                acks.push(writer.publish(BARE_STREAM, content.clone()).await?.into_future());
            }
            Ok(try_join_all(acks).await.map(drop)?)
        });
        publishing.await
    }
}
