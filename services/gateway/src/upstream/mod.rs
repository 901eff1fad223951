//! The MCP servers behind the gateway. A dead or slow one costs only its own tools.

mod child;
mod http;
mod session;
mod stdio;
mod supervisor;
mod tap;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use deedlog_config::{Config, Server, Surface};
use deedlog_events::Id;
use deedlog_policy::secrets::Masker;
use futures::future::{join_all, select_all};
use rmcp::model::ServerNotification;
use serde::Serialize;
use tokio::sync::{Notify, broadcast, watch};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use self::http::{choose_tls_provider, describe as root_cause};
pub(crate) use self::session::{CallError, Link, Session};
pub(crate) use self::tap::Relayed;
use crate::login::Login;

/// How long a server has to start and list its tools. A cold `npx` or `uvx` needs much of it.
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a list or a search waits for the first server, and then for the others.
const FIRST_SERVER_WAIT: Duration = Duration::from_secs(20);
const STRAGGLER_WAIT: Duration = Duration::from_secs(4);

/// How one server stands.
#[derive(Debug, Clone, Serialize)]
pub struct Health {
    pub name: String,
    /// `ready`, `starting`, `needs_login`, `failed` or `unusable`.
    pub status: &'static str,
    pub tools: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl Health {
    pub(crate) fn unusable(name: &str, reason: &str) -> Self {
        Self {
            name: name.to_owned(),
            status: "unusable",
            tools: 0,
            problem: Some(reason.to_owned()),
        }
    }
}

/// What all the upstreams of one gateway share.
struct Shared {
    masker: Arc<Masker>,
    /// Whether clients' answers to elicitation and sampling can reach a server.
    passes_through: bool,
    /// Counts changes to any list of tools.
    generation: watch::Sender<u64>,
    /// What servers say outside any call, with the server's name.
    notices: broadcast::Sender<(String, ServerNotification)>,
    stop: CancellationToken,
    supervisors: TaskTracker,
}

pub(crate) struct Upstreams {
    all: Vec<Arc<Upstream>>,
    shared: Arc<Shared>,
    /// Set by the first list or search, so that later ones do not wait again for a server that hangs.
    patience_ends: OnceLock<Instant>,
}

impl Upstreams {
    pub(crate) fn new(config: &Config, masker: &Arc<Masker>, logins: &Path) -> Self {
        let shared = Arc::new(Shared {
            masker: Arc::clone(masker),
            passes_through: config.settings.surface == Surface::Direct,
            generation: watch::Sender::new(0),
            notices: broadcast::Sender::new(256),
            stop: CancellationToken::new(),
            supervisors: TaskTracker::new(),
        });
        let upstream = |server: &Server| Upstream {
            id: OnceLock::new(),
            server: server.clone(),
            login: Login::of(server, logins, masker).map(Arc::new),
            shared: Arc::clone(&shared),
            state: watch::Sender::default(),
            started: AtomicBool::new(false),
            wanted: Notify::new(),
        };
        Self {
            all: config.servers.iter().map(upstream).map(Arc::new).collect(),
            shared,
            patience_ends: OnceLock::new(),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Upstream>> {
        self.all.iter()
    }

    pub(crate) fn generation(&self) -> u64 {
        *self.shared.generation.borrow()
    }

    pub(crate) fn notices(&self) -> broadcast::Receiver<(String, ServerNotification)> {
        self.shared.notices.subscribe()
    }

    pub(crate) fn start_all(&self) {
        self.all.iter().for_each(Upstream::start);
    }

    /// Waits for every server's first start, but not long for one that lags far behind the others.
    pub(crate) async fn settle(&self) {
        if self.patience_ends.get().is_none() && !self.all.is_empty() {
            let first_ready = select_all(
                self.all
                    .iter()
                    .map(|upstream| Box::pin(upstream.wait(|state| state.session.is_some()))),
            );
            tokio::select! {
                () = self.settle_fully() => {}
                _ = timeout(FIRST_SERVER_WAIT, first_ready) => {}
            }
        }
        let _ = timeout_at(
            *self.patience_ends.get_or_init(|| Instant::now() + STRAGGLER_WAIT),
            self.settle_fully(),
        )
        .await;
    }

    pub(crate) async fn settle_fully(&self) {
        join_all(self.all.iter().map(Upstream::listed)).await;
    }

    pub(crate) async fn stop(&self) {
        self.shared.stop.cancel();
        self.shared.supervisors.close();
        self.shared.supervisors.wait().await;
    }
}

#[derive(Default)]
struct State {
    session: Option<Arc<Session>>,
    /// The last list that it gave, each tool as JSON. It stands while the server restarts.
    tools: Arc<[Arc<str>]>,
    /// Why it is not running.
    problem: Option<String>,
    /// How many starts have ended, well or badly.
    starts: u64,
}

pub(crate) struct Upstream {
    pub(crate) server: Server,
    id: OnceLock<Id>,
    login: Option<Arc<Login>>,
    shared: Arc<Shared>,
    state: watch::Sender<State>,
    started: AtomicBool,
    /// A call is waiting for it.
    wanted: Notify,
}

impl Upstream {
    pub(crate) fn id(&self) -> &Id {
        self.id.get_or_init(|| crate::credentials::server_id(&self.server))
    }

    pub(crate) fn tools(&self) -> Arc<[Arc<str>]> {
        Arc::clone(&self.state.borrow().tools)
    }

    /// Tells clients to list the tools again.
    pub(crate) fn announce_tools(&self) {
        let changed = ServerNotification::ToolListChangedNotification(Default::default());
        let _ = self.shared.notices.send((self.server.name.clone(), changed));
    }

    pub(crate) fn health(&self) -> Health {
        let state = self.state.borrow();
        let needed = self.login.as_ref().filter(|login| login.is_needed());
        let status = match (&state.session, &state.problem) {
            _ if needed.is_some() => "needs_login",
            (Some(_), _) => "ready",
            (None, Some(_)) => "failed",
            (None, None) => "starting",
        };
        Health {
            name: self.server.name.clone(),
            status,
            tools: state.tools.len(),
            problem: needed.map(|login| login.advice()).or_else(|| state.problem.clone()),
        }
    }

    /// The name of one of its tools or prompts in the direct surface.
    pub(crate) fn prefixed(&self, name: &str) -> String {
        self.prefix() + name
    }

    pub(crate) fn strip_prefix<'a>(&self, name: &'a str) -> Option<&'a str> {
        name.strip_prefix(&self.prefix())
    }

    /// Clients allow few characters in a tool's name.
    fn prefix(&self) -> String {
        let plain = self
            .server
            .name
            .replace(|char: char| !char.is_ascii_alphanumeric() && char != '-', "_");
        if self.server.prefix { plain + "__" } else { String::new() }
    }

    /// Starts it if need be, and waits until its first start has ended.
    pub(crate) async fn listed(self: &Arc<Self>) {
        self.start();
        self.wait(|state| state.starts > 0).await;
        // One that failed for want of a login does not wait out its back-off.
        if self.login.as_ref().is_some_and(|login| login.is_renewed()) {
            drop(self.session().await);
        }
    }

    pub(crate) fn live_session(&self) -> Option<Arc<Session>> {
        self.state.borrow().session.clone().filter(|session| !session.is_closed())
    }

    /// Its session, waiting for one restart where it has just died.
    pub(crate) async fn session(&self) -> Result<Arc<Session>, String> {
        let starts = self.state.borrow().starts;
        if let Some(session) = self.live_session() {
            return Ok(session);
        }
        self.wanted.notify_one();
        self.wait(|state| state.starts > starts).await;
        self.live_session().ok_or_else(|| {
            self.state.borrow().problem.clone().unwrap_or_else(|| "it has stopped".into())
        })
    }

    fn start(self: &Arc<Self>) {
        if !self.started.swap(true, Ordering::Relaxed) {
            self.shared.supervisors.spawn(Arc::clone(self).supervise());
        }
    }

    async fn wait(&self, until: impl Fn(&State) -> bool) {
        let mut state = self.state.subscribe();
        self.shared.stop.run_until_cancelled(async { drop(state.wait_for(until).await) }).await;
    }
}
