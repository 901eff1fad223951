//! How a hook reaches its node.

use std::env;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;

use deedlog_client::Socket;
use deedlog_events::identity::{Grant, Principal, Role};
use deedlog_events::origin::Client;
use futures::FutureExt;

use crate::{Args, Places};

const MAX_KEY_BYTES: u64 = 4096;

pub(crate) async fn connect(
    client: Client,
    args: &Args,
    places: &Places,
) -> Result<deedlog_client::Client, String> {
    if !places.url.is_empty() {
        return remote(args, places);
    }
    let data = places.data_dir().ok_or("there is no home directory; give --data")?;
    let socket = Socket::in_dir(data.clone());
    let launch = move || std::future::ready(start_node(&data)).boxed();
    Ok(deedlog_client::Client::unix(socket, Some(Arc::new(launch)))
        .acting_for(&local_agent(client)))
}

/// Who a client is on its own machine's ledger.
pub fn local_agent(client: Client) -> Principal {
    Principal::local_agent(&client.agent().parse().expect("a valid id"), Grant::of(Role::Agent))
}

fn remote(args: &Args, places: &Places) -> Result<deedlog_client::Client, String> {
    let of_file = |path: &Path, error: io::Error| format!("{}: {error}", path.display());
    let key = match &args.key_file {
        Some(path) => Some(
            deedlog_events::read_text(path, MAX_KEY_BYTES).map_err(|error| of_file(path, error))?,
        ),
        None => env::var("DEEDLOG_KEY").ok(),
    };
    let authority = places
        .ca
        .as_deref()
        .map(|path| deedlog_config::read_pem(path).map_err(|error| of_file(path, error)));
    let authority = authority.transpose()?;
    deedlog_client::Client::tcp_trusting(
        &places.url.join(","),
        key.as_deref(),
        authority.as_deref(),
    )
    .map_err(|error| error.message)
}

/// Only `deedlog` itself has a node in it. It returns once one answers.
fn start_node(data: &Path) -> io::Result<()> {
    let program = main_program()?;
    let started = Command::new(&program)
        .args(["hook", "start-node", "--data"])
        .arg(data)
        .stdin(Stdio::null())
        .output();
    let started =
        started.map_err(|error| io::Error::other(format!("{}: {error}", program.display())))?;
    if started.status.success() {
        return Ok(());
    }
    let said = String::from_utf8_lossy(&started.stderr);
    let cause =
        said.trim().trim_start_matches("error: ").trim_start_matches("cannot reach the node: ");
    Err(io::Error::other(cause.to_owned()))
}

fn main_program() -> io::Result<PathBuf> {
    let own = deedlog_platform::own_program()?;
    Ok(if own.ends_with(deedlog_config::init::HOOK_PROGRAM) {
        own.with_file_name("deedlog")
    } else {
        own
    })
}
