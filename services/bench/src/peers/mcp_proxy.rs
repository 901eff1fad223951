//! mcp-proxy, which puts a stdio server on HTTP and records nothing.

use anyhow::Result;
use rustix::process::Signal;

use super::server::{Server, free_port, installed};
use crate::mcp::Session;
use crate::scratch::Scratch;

/// A session with one of the configured upstreams, through the proxy.
pub(crate) async fn before(scratch: &Scratch, server: &str) -> Result<(Server, Session)> {
    let upstream = scratch.upstream(server)?.into_std();
    let port = free_port()?.to_string();
    let mut command = installed("peers/bin/mcp-proxy")?;
    command.args(["--host", "127.0.0.1", "--port", &port, "--log-level", "WARNING", "--"]);
    command.arg(upstream.get_program()).args(upstream.get_args());
    let mut proxy = Server::spawn(&mut command, scratch.file("proxy.log"), Signal::KILL)?;
    let url = format!("http://127.0.0.1:{port}");
    let session = proxy.ready(async || Session::http(&url, "unused").await).await?;
    Ok((proxy, session))
}
