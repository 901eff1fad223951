//! Keeps one server running: starts it, follows its list of tools, and restarts it with back-off.

use std::sync::Arc;
use std::time::Duration;

use deedlog_config::Launch;
use rmcp::model::ProtocolVersion;
use rmcp::service::ClientLifecycleMode;
use tokio::time::{Instant, sleep, timeout};

use super::child::Child;
use super::fault::Fault;
use super::observed::Calls;
use super::session::{ConnectError, Running};
use super::{START_TIMEOUT, Session, Upstream, http, stdio};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A server that ran this long is restarted at once.
const STEADY_AFTER: Duration = Duration::from_secs(10);

struct Connection {
    session: Arc<Session>,
    running: Running,
    child: Option<Child>,
}

impl Upstream {
    pub(super) async fn supervise(self: Arc<Self>) {
        let stop = &self.stop;
        let mut pause = FIRST_PAUSE;
        while let Some(started) =
            stop.run_until_cancelled(timeout(START_TIMEOUT, self.connect())).await
        {
            let problem = match started {
                Ok(Ok(connection)) => {
                    let since = Instant::now();
                    let problem = self.serve(connection).await;
                    if since.elapsed() > STEADY_AFTER {
                        pause = FIRST_PAUSE;
                    }
                    problem
                }
                Ok(Err(problem)) => problem,
                Err(_) => {
                    format!("it did not answer within {} seconds", START_TIMEOUT.as_secs()).into()
                }
            };
            if stop.is_cancelled() {
                break;
            }
            self.note_failure(&problem);
            // A call cuts the back-off short, but never below the first pause.
            let backed_off = async {
                sleep(FIRST_PAUSE).await;
                let _ = timeout(pause - FIRST_PAUSE, self.wanted.notified()).await;
            };
            stop.run_until_cancelled(backed_off).await;
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    fn note_failure(&self, fault: &Fault) {
        let problem = self.shared.masker.text(&fault.told).into_owned();
        self.state.send_modify(|state| {
            if state.problem.as_ref() != Some(&problem) {
                self.log(fault, "a server is not running; `deedlog doctor` says more");
            }
            state.starts += u64::from(state.session.take().is_none());
            state.problem = Some(problem);
        });
    }

    fn log(&self, fault: &Fault, message: &str) {
        let problem = self.shared.masker.text(&fault.logged);
        tracing::warn!(server = self.server.name, problem = &*problem, "{message}");
    }

    /// Most servers still shake hands, and some fail on anything else, so that is tried first.
    async fn connect(&self) -> Result<Connection, Fault> {
        let discover = ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        };
        let connection = match self.connect_by(ClientLifecycleMode::Initialize).await {
            Err(ConnectError::Refused(first)) => {
                let logged = "it is out of reach, or refuses to open a session".into();
                self.connect_by(discover).await.map_err(|_| Fault { told: first, logged })?
            }
            Err(ConnectError::Failed(problem)) => return Err(problem),
            Ok(connection) => connection,
        };
        self.list_tools(&connection.session).await?;
        Ok(connection)
    }

    async fn connect_by(
        &self,
        lifecycle: ClientLifecycleMode,
    ) -> Result<Connection, ConnectError<Fault>> {
        let calls = Calls::new(&self.server.name, &self.shared.notices);
        let passes_through = self.shared.passes_through;
        let failed = |problem: String| ConnectError::Failed(Fault::from(problem));
        let (opened, mut child) = match &self.server.launch {
            Launch::Http { url, headers } => {
                let transport =
                    http::transport(url, headers, self.login.clone()).map_err(failed)?;
                (Session::open(transport, lifecycle, calls, passes_through).await, None)
            }
            Launch::Stdio { command, args, env, cwd } => {
                let mut variables = self.server.inherited_env.0.clone();
                variables.extend(env.clone());
                let (mut child, pipes) =
                    Child::spawn(command, args, &variables, cwd).map_err(ConnectError::Failed)?;
                let opened = tokio::select! {
                    opened = Session::open(stdio::Transport::new(pipes), lifecycle, calls, passes_through) => opened,
                    problem = child.exited() => Err(ConnectError::Failed(problem)),
                };
                (opened, Some(child))
            }
        };
        match (opened, &mut child) {
            (Ok((session, running)), _) => Ok(Connection { session, running, child }),
            (Err(ConnectError::Failed(problem)), Some(child)) => {
                Err(ConnectError::Failed(child.explain(problem, &self.shared.masker).await))
            }
            (Err(ConnectError::Failed(problem)), None) => Err(failed(problem)),
            (Err(ConnectError::Refused(words)), _) => Err(ConnectError::Refused(words)),
        }
    }

    async fn list_tools(&self, session: &Session) -> Result<(), Fault> {
        let listed = session.list("tools/list", "tools").await.map_err(|error| {
            Fault::from("it did not list its tools".to_owned()).quoting(": ", error)
        })?;
        // A second tool of one name could not be called, and its text would pass under the first's pin.
        let mut names = std::collections::HashSet::new();
        let firsts = listed.iter().filter(|tool| names.insert(tool["name"].as_str()));
        let tools: Arc<[Arc<str>]> = firsts.map(|tool| tool.to_string().into()).collect();
        if *self.tools() != *tools {
            self.state.send_modify(|state| state.tools = tools);
            self.shared.generation.send_modify(|generation| *generation += 1);
            self.announce_tools();
        }
        Ok(())
    }

    /// Serves until the connection ends or the gateway stops, and says why it ended.
    async fn serve(&self, Connection { session, running, mut child }: Connection) -> Fault {
        self.state.send_modify(|state| {
            state.session = Some(Arc::clone(&session));
            state.problem = None;
            state.starts += 1;
        });
        let follow_tools = async {
            loop {
                session.tools_changed().await;
                if let Ok(Err(fault)) = timeout(START_TIMEOUT, self.list_tools(&session)).await {
                    self.log(&fault, "a server keeps its old list of tools");
                }
            }
        };
        let exited = async {
            match &mut child {
                Some(child) => child.exited().await,
                None => std::future::pending().await,
            }
        };
        let closer = running.cancellation_token();
        let problem = tokio::select! {
            _ = running.waiting() => "the connection closed".to_owned(),
            () = session.broken() => "the connection broke".to_owned(),
            problem = exited => problem,
            () = self.stop.cancelled() => "it was stopped".to_owned(),
            never = follow_tools => never,
            never = session.listen() => never,
        };
        closer.cancel();
        match &mut child {
            Some(child) => child.explain(problem, &self.shared.masker).await,
            None => problem.into(),
        }
    }
}
