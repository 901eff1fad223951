//! The MCP servers behind the gateway. A dead or slow one costs only its own tools.

mod call_error;
mod child;
mod fault;
mod http;
mod observed;
mod open_calls;
mod opening;
mod paced;
mod pages;
mod replies;
mod roots;
mod session;
mod stdio;
mod supervisor;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use deedlog_config::{Config, Server, Surface};
use deedlog_events::Id;
use deedlog_policy::secrets::Masker;
use futures::future::{join_all, select_all};
use rmcp::model::ServerNotification;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::{Notify, broadcast, watch};
use tokio::time::{Instant, timeout, timeout_at};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::TaskTracker;

pub(crate) use self::call_error::CallError;
pub(crate) use self::http::Requests;
pub(crate) use self::roots::{Offer, Roots};
pub(crate) use self::session::{Session, Timeout};
use crate::link::ClientLink;
use crate::login::Login;

/// How long a server has to start and list its tools. A cold `npx` or `uvx` needs much of it.
const START_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a list or a search waits for the first server, and then for the others.
const FIRST_SERVER_WAIT: Duration = Duration::from_secs(20);
const STRAGGLER_WAIT: Duration = Duration::from_secs(4);

/// A request that a server has refused unread, since it had forgotten its session, is sent once more.
pub(crate) const ATTEMPTS: usize = 2;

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
    logins: PathBuf,
    /// Whether clients' answers to elicitation and sampling can reach a server.
    passes_through: bool,
    roots: Roots,
    /// Counts changes to any list of tools.
    generation: watch::Sender<u64>,
    /// What servers say outside any call, with the server's name.
    notices: broadcast::Sender<(String, ServerNotification)>,
    stop: CancellationToken,
    supervisors: TaskTracker,
}

pub(crate) struct Upstreams {
    /// In the config's order. Each stops once no config that is in use has it.
    all: Vec<(Arc<Upstream>, Arc<DropGuard>)>,
    shared: Arc<Shared>,
    /// Set by the first list or search, so that later ones do not wait again for a server that hangs.
    patience_ends: OnceLock<Instant>,
}

impl Upstreams {
    pub(crate) fn new(config: &Config, masker: &Arc<Masker>, logins: PathBuf) -> Self {
        let shared = Arc::new(Shared {
            masker: Arc::clone(masker),
            logins,
            passes_through: config.settings.surface == Surface::Direct,
            roots: Roots::default(),
            generation: watch::Sender::new(0),
            notices: broadcast::Sender::new(256),
            stop: CancellationToken::new(),
            supervisors: TaskTracker::new(),
        });
        Self { all: Vec::new(), shared, patience_ends: OnceLock::new() }.revised(config)
    }

    /// Those of another config. A server that is reached as before keeps its process and its session.
    pub(crate) fn revised(&self, config: &Config) -> Self {
        let upstream = |server: &Server| {
            let kept = self.all.iter().find(|(upstream, _)| upstream.is_reached_as(server));
            kept.cloned().unwrap_or_else(|| {
                let upstream = Upstream::new(server, &self.shared);
                let lease = upstream.stop.clone().drop_guard();
                (Arc::new(upstream), Arc::new(lease))
            })
        };
        Self {
            all: config.servers.iter().map(upstream).collect(),
            shared: Arc::clone(&self.shared),
            patience_ends: OnceLock::new(),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Arc<Upstream>> {
        self.all.iter().map(|(upstream, _)| upstream)
    }

    pub(crate) fn generation(&self) -> u64 {
        *self.shared.generation.borrow()
    }

    pub(crate) fn roots(&self) -> &Roots {
        &self.shared.roots
    }

    pub(crate) fn notices(&self) -> broadcast::Receiver<(String, ServerNotification)> {
        self.shared.notices.subscribe()
    }

    pub(crate) fn start_all(&self) {
        self.iter().for_each(Upstream::start);
    }

    /// Waits for every server's first start, but not long for one that lags far behind the others.
    pub(crate) async fn settle(&self) {
        if self.patience_ends.get().is_none() && !self.all.is_empty() {
            let first_ready = select_all(
                self.iter()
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
        join_all(self.iter().map(Upstream::listed)).await;
    }

    pub(crate) async fn stop(&self) {
        self.shared.stop.cancel();
        self.shared.supervisors.close();
        self.shared.supervisors.wait().await;
    }
}

#[derive(Default)]
struct State {
    /// Whether its last start failed while the server was turning us away.
    lacked_login: bool,
    session: Option<Arc<Session>>,
    /// The last list that it gave, each tool as JSON. It stands while the server restarts.
    tools: Arc<[Arc<str>]>,
    instructions: Option<Arc<str>>,
    /// Why it is not running.
    problem: Option<String>,
    /// How many starts have ended, well or badly.
    starts: u64,
}

pub(crate) struct Upstream {
    /// The entry that it began with. Only what [`Upstream::is_reached_as`] compares is sure to hold.
    server: Server,
    id: OnceLock<Id>,
    login: Option<Arc<Login>>,
    shared: Arc<Shared>,
    state: watch::Sender<State>,
    started: AtomicBool,
    /// A call is waiting for it.
    wanted: Notify,
    stop: CancellationToken,
}

impl Upstream {
    fn new(server: &Server, shared: &Arc<Shared>) -> Self {
        Self {
            id: OnceLock::new(),
            server: server.clone(),
            login: Login::of(server, &shared.logins, &shared.masker).map(Arc::new),
            shared: Arc::clone(shared),
            state: watch::Sender::default(),
            started: AtomicBool::new(false),
            wanted: Notify::new(),
            stop: shared.stop.child_token(),
        }
    }

    fn is_reached_as(&self, server: &Server) -> bool {
        let Server { name, launch, oauth, prefix, .. } = &self.server;
        (name, launch, oauth, prefix)
            == (&server.name, &server.launch, &server.oauth, &server.prefix)
            && self.server.inherited_env == server.inherited_env
            && self.server.takes_roots == server.takes_roots
    }

    pub(crate) fn name(&self) -> &str {
        &self.server.name
    }

    pub(crate) fn has_prefix(&self) -> bool {
        self.server.prefix
    }

    pub(crate) fn id(&self) -> &Id {
        self.id.get_or_init(|| crate::credentials::server_id(&self.server))
    }

    pub(crate) fn tools(&self) -> Arc<[Arc<str>]> {
        Arc::clone(&self.state.borrow().tools)
    }

    /// What it has to tell the model.
    pub(crate) fn instructions(&self) -> Option<Arc<str>> {
        self.state.borrow().instructions.clone()
    }

    /// Tells clients to list the tools again.
    pub(crate) fn announce_tools(&self) {
        self.announce(ServerNotification::ToolListChangedNotification(Default::default()));
    }

    /// Tells clients to list everything again, since it has come or gone.
    pub(crate) fn announce_all(&self) {
        self.announce_tools();
        self.announce(ServerNotification::PromptListChangedNotification(Default::default()));
        self.announce(ServerNotification::ResourceListChangedNotification(Default::default()));
    }

    fn announce(&self, notice: ServerNotification) {
        let _ = self.shared.notices.send((self.server.name.clone(), notice));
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
    pub(crate) fn prefix(&self) -> String {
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
        // One that failed for want of a login does not wait out its back-off. The start that is under way may be older than the login.
        for _ in 0..2 {
            let lacked_login = self.state.borrow().lacked_login;
            if lacked_login && self.login.as_ref().is_some_and(|login| !login.is_needed()) {
                drop(self.session().await);
            }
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

    /// Makes a request anew in each session after the present one. Returns once the server is stopped.
    pub(crate) fn repeat_in_new_sessions(
        self: &Arc<Self>,
        method: &'static str,
        params: Value,
    ) -> impl Future<Output = ()> + use<> {
        let upstream = Arc::clone(self);
        let mut starts = self.state.borrow().starts;
        async move {
            while !upstream.stop.is_cancelled() {
                upstream.wait(|state| state.starts > starts).await;
                starts = upstream.state.borrow().starts;
                if let Some(session) = upstream.live_session() {
                    let wait = Timeout::fixed(START_TIMEOUT);
                    let _ =
                        session.request(method, params.clone(), &ClientLink::default(), wait).await;
                }
            }
        }
    }

    fn start(self: &Arc<Self>) {
        if !self.started.swap(true, Ordering::Relaxed) {
            self.shared.supervisors.spawn(Arc::clone(self).supervise());
        }
    }

    async fn wait(&self, until: impl Fn(&State) -> bool) {
        let mut state = self.state.subscribe();
        self.stop.run_until_cancelled(async { drop(state.wait_for(until).await) }).await;
    }
}
