//! UmaDB, an event store with no chain, as it comes.
//!
//! Its own client crate needs protoc and switches on a second TLS library for the whole workspace,
//! deedlog included. So this sends the two requests with tonic, as that crate does.

use anyhow::Result;
use bytes::Bytes;
use prost::Message;
use rustix::process::Signal;
use tonic::client::Grpc;
use tonic::transport::{Channel, Endpoint};
use tonic_prost::ProstCodec;

use super::server::{Server, free_port, installed};
use crate::load::{KIND, Load, Timing};
use crate::scratch::Scratch;

#[derive(Message)]
struct Event {
    #[prost(string, tag = 1)]
    event_type: String,
    #[prost(bytes = "bytes", tag = 3)]
    data: Bytes,
}

#[derive(Message)]
struct AppendRequest {
    #[prost(message, repeated, tag = 1)]
    events: Vec<Event>,
}

/// The answer to both requests.
#[derive(Message)]
struct Position {
    #[prost(uint64, tag = 1)]
    position: u64,
}

pub(super) async fn append(load: Load, contents: &[Bytes]) -> Result<(Timing, u64)> {
    let scratch = Scratch::new()?;
    let address = format!("127.0.0.1:{}", free_port()?);
    let mut command = installed("peers/bin/umadb")?;
    command.args(["--listen", &address, "--db-path"]).arg(scratch.file("uma.db"));
    let mut server = Server::spawn(&mut command, scratch.file("log"), Signal::KILL)?;

    let endpoint = Endpoint::from_shared(format!("http://{address}"))?;
    let connect = async || {
        let channel = endpoint.connect().await?;
        head(&channel).await.map(|_| channel)
    };
    let channel = server.ready(&connect).await?;
    let writers = load.connect(&connect).await?;
    let timing = load.drive(&writers, contents, async |channel, contents| {
        let event = |data: &Bytes| Event { event_type: KIND.into(), data: data.clone() };
        let events = contents.iter().map(event).collect();
        call(channel, "/umadb.v1.DCB/Append", AppendRequest { events }).await.map(drop)
    });
    Ok((timing.await?, head(&channel).await?))
}

async fn head(channel: &Channel) -> Result<u64> {
    call(channel, "/umadb.v1.DCB/Head", ()).await
}

async fn call(channel: &Channel, path: &'static str, body: impl Message + 'static) -> Result<u64> {
    let mut grpc = Grpc::new(channel.clone());
    let path = http::uri::PathAndQuery::from_static(path);
    grpc.ready().await?;
    let answer = grpc.unary(tonic::Request::new(body), path, ProstCodec::<_, Position>::default());
    Ok(answer.await?.into_inner().position)
}
