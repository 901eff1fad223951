//! A node and a gateway in one process.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use deedlog_api::{Api, Process};
use deedlog_client::proto::{StatusRequest, StopRequest};
use deedlog_cluster::Member;
use deedlog_config::Config;
use deedlog_nats::{Broker, Feeds};
use deedlog_node::Node;
use deedlog_webhooks::Webhooks;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::error::{Outcome, ServerError};
use crate::local::Local;
use crate::port::Port;
use crate::reload::{Reloader, name_unusable};
use crate::{Connector, Invocation, MemberOptions, interrupted, member};

const DEFAULT_IDLE: Duration = Duration::from_secs(10 * 60);

/// How long a shutdown waits for open requests.
pub(crate) const LAST_CALL: Duration = Duration::from_secs(2);

pub struct Server {
    pub local: Local,
    pub config: Config,
    pub reloader: Reloader,
    pub invocation: Invocation,
    pub member: MemberOptions,
    pub connector: Connector,
    /// Whether a command started it, so that it leaves when idle.
    pub background: bool,
}

impl Server {
    /// Serves until it is told to stop.
    pub async fn run(self) -> Outcome {
        let Self { local, config, reloader, invocation, member, connector, background } = self;
        deedlog_api::raise_file_limit();
        let stop_signal = interrupted()?;
        // A file-size limit then fails the write, as a full disk does, and does not kill the node.
        let _file_too_large = signal(SignalKind::from_raw(rustix::process::Signal::XFSZ.as_raw()))?;
        name_unusable(&config);

        let nats = &config.settings.nats;
        if background {
            member::refuse_background(&local, nats)?;
        } else {
            // In the background this would stop every hook, and shows in the status instead.
            deedlog_webhooks::check_secrets(&config.settings.webhooks)
                .map_err(ServerError::usage)?;
        }
        let broker_url = invocation.nats.as_ref().or(nats.url.as_ref());
        let broker =
            broker_url.map(|url| Broker::new(url, nats)).transpose().map_err(ServerError::usage)?;

        let launch_lock = if background { None } else { Some(make_way(&local).await?) };
        let pid_file =
            local.become_node(background).await.map_err(ServerError::file(local.dir.path()))?;
        let port = Port::open_for_node(&invocation.port, &config.settings, background).await?;
        let url = port.as_ref().map(Port::url);
        let options = node_options(&config, invocation.signing_key.clone());
        let node = member.open_node(&local, &connector, options, nats, broker.is_some()).await?;
        let join = |broker| member.join(&local, &connector, &node, broker, port.as_ref());
        let member = broker.clone().map(join).transpose()?;

        let forked = member.clone();
        let webhooks =
            Webhooks::new(Arc::clone(&node), url.clone(), move || forked.as_ref()?.alarm());
        webhooks.configure(&config.settings.webhooks);
        let process = Process {
            webhooks: Arc::clone(&webhooks),
            background,
            listen: port.as_ref().map(Port::address),
            has_tls: port.as_ref().is_some_and(Port::has_tls),
            member: member.clone(),
        };
        let api = Api::new(Arc::clone(&node), config, process).await;
        let mut on_nats = start_on_nats(&node, member.as_ref().zip(broker)).await;
        if !background {
            invocation.save(&local)?;
            api.gateway().start();
        }
        let closing = CancellationToken::new();
        let listeners = listen(&api, &local, port, &closing)?;
        drop(launch_lock);
        let data = local.dir.path().display();
        let entries = node.ledger.reader().head();
        match url {
            Some(url) => tracing::info!(%data, %entries, "listening on {url}"),
            None => tracing::info!(%data, %entries, "listening on the data directory's socket"),
        }

        tokio::select! {
            () = stop_signal => {}
            () = node.ledger.stopping().cancelled() => {}
            () = keep_house(&api, &local, background) => {}
            () = reloader.run(api.gateway(), |config| webhooks.configure(&config.settings.webhooks)) => {}
        }

        webhooks.finish().await;
        node.ledger.stopping().cancel();
        api.gateway().current().shut_down().await;
        let _ = fs::remove_file(local.file("node.sock"));
        closing.cancel();
        let _ = timeout(LAST_CALL, listeners.join_all()).await;
        if let Some(member) = &member {
            member.drain().await;
        }
        on_nats.shutdown().await;
        node.close().await.map_err(ServerError::refused)?;
        if let Some(member) = &member {
            member.resign().await;
        }
        tracing::info!(entries = %node.ledger.reader().head(), "stopped");
        // The lock goes when the process does, and with it RocksDB's own.
        std::mem::forget(pid_file);
        Ok(())
    }
}

fn node_options(config: &Config, signing_key: Option<PathBuf>) -> deedlog_node::Options {
    let settings = &config.settings;
    let store = deedlog_store::Options {
        signing_key: signing_key.or_else(|| settings.signing_key.clone()),
        compression: settings.storage.compression,
        ..Default::default()
    };
    deedlog_node::Options {
        store,
        confirm_by_person: settings.memory.confirm_by_person,
        retention: settings.retention.max_age,
        search_model: settings.search.model.clone(),
        witnesses: settings.witnesses.clone(),
        timestamp_authorities: settings.timestamp_authorities.clone(),
        ..Default::default()
    }
}

/// Starts the member and the feeds, and waits a moment for each to settle.
async fn start_on_nats(node: &Arc<Node>, on_nats: Option<(&Arc<Member>, Broker)>) -> JoinSet<()> {
    let mut tasks = JoinSet::new();
    if let Some((member, broker)) = on_nats {
        tasks.spawn(Arc::clone(member).run());
        member.settle().await;
        let feeds = Feeds::new(broker, Arc::clone(node));
        let settled = feeds.settled();
        tasks.spawn(feeds.run());
        settled.await;
    }
    tasks
}

/// Has a background node leave. No other starts while the returned lock is held.
async fn make_way(local: &Local) -> Outcome<fs::File> {
    let launching = local.lock_launch().await.map_err(ServerError::file(local.dir.path()))?;
    if let Some(client) = local.running_client()
        && let Ok(running) = client.status(StatusRequest {}).await
    {
        if !running.background {
            let dir = local.dir.path().display();
            let pid = running.pid;
            return Err(ServerError::unreachable(format!(
                "a node is already serving {dir}, as process {pid}; `deedlog stop` ends it"
            )));
        }
        client.stop(StopRequest {}).await?;
    }
    Ok(launching)
}

fn listen(
    api: &Api,
    local: &Local,
    port: Option<Port>,
    closing: &CancellationToken,
) -> Outcome<JoinSet<()>> {
    // One that is there was left by a node that was killed.
    let _ = fs::remove_file(local.file("node.sock"));
    let socket = UnixListener::bind(local.socket.path().as_path())
        .map_err(ServerError::file(&local.file("node.sock")))?;
    let mut listeners = JoinSet::new();
    listeners.spawn(deedlog_api::serve_socket(socket, api.socket_router(), closing.clone()));
    if let Some(port) = port {
        listeners.spawn(port.serve(api.port_router(closing.clone()), closing.clone()));
    }
    Ok(listeners)
}

/// Expires stored results. In the background it returns once the node is idle, or its directory is gone.
async fn keep_house(api: &Api, local: &Local, background: bool) {
    let idle_seconds =
        std::env::var("DEEDLOG_IDLE_SECONDS").ok().and_then(|seconds| seconds.parse().ok());
    let idle_limit = idle_seconds.map_or(DEFAULT_IDLE, Duration::from_secs);
    loop {
        api.gateway().current().sweep_results();
        sleep(Duration::from_secs(1)).await;
        if background && (api.idle_for() >= idle_limit || !local.file("node.sock").exists()) {
            return;
        }
    }
}
