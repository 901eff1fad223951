//! The one way in to NATS: its servers, credentials and TLS.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_nats::jetstream::context::GetStreamErrorKind;
use async_nats::jetstream::stream::{Config, Stream};
use async_nats::jetstream::{self, Context, ErrorCode};
use async_nats::{Client, ConnectOptions, Event, ServerAddr, ServerError};
use bytes::Bytes;
use deedlog_config::{Nats, NatsTls};
use percent_encoding::percent_decode_str;

use crate::subjects::Subjects;

/// Replies to a node can hold content, so they have a prefix that other users can be denied.
pub const INBOX_PREFIX: &str = "_INBOX.deedlog";
const REQUEST_TIMEOUT: Duration = Duration::from_secs(3);
/// How many servers keep a stream on a clustered broker, unless the config says.
const CLUSTER_REPLICAS: u8 = 3;

const MAX_SECRET_BYTES: u64 = 1024 * 1024;

/// nats-server compacts a stream's Raft log when it passes 8 MiB, and drops whole files of 4 MiB.
/// A stream's own files are of 8 MiB at most.
const FILLER_BYTES: usize = 16 * 1024 * 1024;

pub type Fault = Box<dyn std::error::Error + Send + Sync>;

/// Where NATS is and how to sign in. It is not a connection, and is cheap to clone.
#[derive(Clone)]
pub struct Broker {
    servers: Arc<[ServerAddr]>,
    settings: Arc<Nats>,
}

impl Broker {
    /// `urls` are separated by commas, and stand in for `settings.url`. Fails where a URL is
    /// malformed, or a file that the settings name cannot be read.
    pub fn new(urls: &str, settings: &Nats) -> io::Result<Self> {
        let servers = urls.split(',').map(|url| url.trim().parse()).collect::<io::Result<_>>();
        let servers =
            servers.map_err(|error| invalid(format!("the NATS URL is malformed: {error}")))?;
        let broker = Self { servers, settings: Arc::new(settings.clone()) };
        broker.options()?;
        Ok(broker)
    }

    pub fn settings(&self) -> &Nats {
        &self.settings
    }

    pub fn subjects(&self) -> Subjects {
        Subjects { ledger: self.settings.ledger.clone() }
    }

    /// A fresh connection, which gives up soon after it is lost: connect again after any fault.
    /// Credentials are read each time, so that they can be changed under a running node.
    pub async fn connect(&self) -> Result<Context, Fault> {
        Ok(with_jetstream(self.options()?.connect(&self.servers[..]).await?))
    }

    /// How many servers the URL lists.
    pub fn server_count(&self) -> usize {
        self.servers.len()
    }

    /// As [`Broker::connect`], to the server at this place in the URL and to no other.
    pub async fn connect_to(&self, server: usize) -> Result<Context, Fault> {
        let options = self.options()?.ignore_discovered_servers();
        Ok(with_jetstream(options.connect(&self.servers[server]).await?))
    }

    /// How many servers should keep a new stream.
    pub fn replicas(&self, context: &Context) -> usize {
        let usual = if is_clustered(context) { CLUSTER_REPLICAS } else { 1 };
        self.settings.replicas.map_or(usual, u8::from).into()
    }

    /// The stream that `config` names. One that exists stays as its operator set it.
    pub async fn stream(&self, context: &Context, config: Config) -> Result<Stream, Fault> {
        let config = Config { num_replicas: self.replicas(context), ..config };
        Ok(context.get_or_create_stream(config).await?)
    }

    fn options(&self) -> io::Result<ConnectOptions> {
        let options = ConnectOptions::new()
            .name("deedlog")
            .custom_inbox_prefix(INBOX_PREFIX)
            .max_reconnects(1)
            .event_callback(|event| async move {
                // A request that lacks a permission only times out. This names the permission.
                if let Event::ServerError(ServerError::Other(problem)) = event {
                    tracing::warn!(problem, "NATS refused");
                }
            });
        let options = self.signed_in(options)?;
        match &self.settings.tls {
            Some(tls) => with_tls(options, tls),
            None => Ok(options),
        }
    }

    fn signed_in(&self, mut options: ConnectOptions) -> io::Result<ConnectOptions> {
        let Nats { user, password_file, credentials_file, nkey_file, .. } = &*self.settings;
        if let Some(path) = credentials_file {
            options = options
                .credentials(&read("credentials_file", path)?)
                .map_err(|error| of_file("credentials_file", path, error))?;
        }
        if let Some(path) = nkey_file {
            options = options.nkey(read("nkey_file", path)?.trim().to_owned());
        }
        let decoded = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let first = self.servers.first();
        let user = user.clone().or_else(|| first?.username().map(decoded));
        let password = match password_file {
            Some(path) => {
                Some(read("password_file", path)?.trim_end_matches(['\r', '\n']).to_owned())
            }
            None => first.and_then(ServerAddr::password).map(decoded),
        };
        match (user, password) {
            (Some(user), Some(password)) => Ok(options.user_and_password(user, password)),
            (Some(_), None) if self.settings.user.is_some() => {
                Err(invalid("nats.user needs a nats.password_file".into()))
            }
            (Some(token), None) | (None, Some(token)) => Ok(options.token(token)),
            (None, None) => Ok(options),
        }
    }
}

fn with_jetstream(client: Client) -> Context {
    let mut context = jetstream::new(client);
    context.set_timeout(REQUEST_TIMEOUT);
    context
}

pub fn is_clustered(context: &Context) -> bool {
    context.client().server_info().cluster.is_some()
}

/// The stream of this name as it now is, unless there is none.
pub async fn find_stream(context: &Context, name: &str) -> Result<Option<Stream>, Fault> {
    let is_absent = |kind| matches!(kind, GetStreamErrorKind::JetStream(error) if error.error_code() == ErrorCode::STREAM_NOT_FOUND);
    match context.get_stream(name).await {
        Err(error) if is_absent(error.kind()) => Ok(None),
        stream => Ok(Some(stream?)),
    }
}

/// A broker keeps removed messages in a file that holds others too, and in the stream's Raft log,
/// which no request compacts. These messages push both out. They are random, so they do not compress.
pub fn filler(chunk_bytes: usize) -> std::iter::RepeatN<Bytes> {
    let mut chunk = vec![0_u8; chunk_bytes];
    rand::fill(&mut chunk[..]);
    std::iter::repeat_n(chunk.into(), FILLER_BYTES.div_ceil(chunk_bytes))
}

fn with_tls(mut options: ConnectOptions, tls: &NatsTls) -> io::Result<ConnectOptions> {
    let readable = |key, path: &Path| {
        check_pem(path).map(|()| path.to_owned()).map_err(|error| of_file(key, path, error))
    };
    if let Some(path) = &tls.ca_file {
        options = options.add_root_certificates(readable("tls.ca_file", path)?);
    }
    match (&tls.cert_file, &tls.key_file) {
        (Some(cert), Some(key)) => {
            let cert = readable("tls.cert_file", cert)?;
            let key = readable("tls.key_file", key)?;
            options = options.add_client_certificate(cert, key);
        }
        (None, None) => {}
        _ => return Err(invalid("nats.tls needs both cert_file and key_file, or neither".into())),
    }
    Ok(options.require_tls(true))
}

/// The NATS client reads the file itself, and would find no certificate behind a byte-order mark.
fn check_pem(path: &Path) -> io::Result<()> {
    if deedlog_config::read_pem(path)? != std::fs::read(path)? {
        return Err(io::Error::other("it has a byte-order mark; save it as ASCII or plain UTF-8"));
    }
    Ok(())
}

fn read(key: &str, path: &Path) -> io::Result<String> {
    deedlog_events::read_text(path, MAX_SECRET_BYTES).map_err(|error| of_file(key, path, error))
}

fn of_file(key: &str, path: &Path, problem: impl std::fmt::Display) -> io::Error {
    invalid(format!("nats.{key} {}: {problem}", path.display()))
}

fn invalid(problem: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, problem)
}
