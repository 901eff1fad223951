//! PostgreSQL with a hash-chained table, which chain.sql defines.

use std::fs;
use std::os::unix::fs::chown;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use rustix::process::{Signal, geteuid};
use tokio_postgres::{Client, NoTls};

use super::server::{REMEDY, Server, free_port, program};
use crate::load::{KIND, Load, Timing};
use crate::scratch::Scratch;

const VERSIONS: &str = "/usr/lib/postgresql";
/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;
/// Syncing is as it comes: on. These keep checkpoints and evictions out of a run.
const SETTINGS: [&str; 4] = [
    "--shared_buffers=512MB",
    "--max_wal_size=4GB",
    "--listen_addresses=127.0.0.1",
    "--unix_socket_directories=",
];

pub(super) async fn append(load: Load, contents: &[Bytes]) -> Result<(Timing, u64)> {
    let scratch = Scratch::new()?;
    let port = free_port()?;
    let password = format!("{:x}", rand::random::<u128>());
    create(&scratch, &password)?;
    let mut command = tool("postgres", &scratch)?;
    command.args(["-D", "tables", "-p", &port.to_string()]).args(SETTINGS);
    // Unlike KILL, this ends its children too, and frees their shared memory.
    let mut server = Server::spawn(&mut command, scratch.file("log"), Signal::QUIT)?;

    let address = format!("host=127.0.0.1 port={port} user=postgres password={password}");
    let connect = async || -> Result<Client> {
        let (client, connection) = tokio_postgres::connect(&address, NoTls).await?;
        tokio::spawn(connection);
        Ok(client)
    };
    let owner = server.ready(&connect).await?;
    owner.batch_execute(include_str!("chain.sql")).await?;
    let writers = load.connect(async || {
        let client = connect().await?;
        Ok((client.prepare("SELECT append($1, $2, $3)").await?, client))
    });
    let writers = writers.await?;
    let timing = load.drive(&writers, contents, async |(append, client), contents| {
        let mut ulids = ulid::Generator::new();
        let mut id = || ulids.generate().unwrap_or_else(|_| ulid::Ulid::generate()).to_string();
        let (ids, contents): (Vec<String>, Vec<&[u8]>) =
            contents.iter().map(|content| (id(), &content[..])).unzip();
        client.query_one(append, &[&KIND, &ids, &contents]).await?;
        Ok(())
    });
    let timing = timing.await?;
    let linked: i64 = owner.query_one("SELECT count(*) FROM linked", &[]).await?.get(0);
    Ok((timing, linked.try_into()?))
}

fn create(scratch: &Scratch, password: &str) -> Result<()> {
    fs::write(scratch.file("password"), password)?;
    if geteuid().is_root() {
        for name in [".", "password"] {
            chown(scratch.file(name), Some(NOBODY), Some(NOBODY))?;
        }
    }
    let arguments = ["tables", "--username=postgres", "--auth=scram-sha-256", "--pwfile=password"];
    let output = tool("initdb", scratch)?.args(arguments).output();
    let output = output.context("cannot run initdb; under root, every user must reach TMPDIR")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(())
}

/// Of the newest version that Debian's packages installed.
fn tool(name: &str, scratch: &Scratch) -> Result<Command> {
    let versions = fs::read_dir(VERSIONS).into_iter().flatten().flatten();
    let newest = versions.map(|version| version.path()).max();
    let newest = newest.with_context(|| format!("{VERSIONS} is missing: {REMEDY}"))?;
    let mut command = program(&newest.join("bin").join(name))?;
    command.current_dir(scratch.file("."));
    if geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    Ok(command)
}
