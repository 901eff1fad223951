//! Keeps one server running: starts it, follows its list of tools, and restarts it with back-off.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::fault::Fault;
use super::opening::Connection;
use super::{START_TIMEOUT, Session, Upstream};

const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A server that ran this long is restarted at once.
const STEADY_AFTER: Duration = Duration::from_secs(10);

impl Upstream {
    pub(super) async fn supervise(self: Arc<Self>) {
        let stop = &self.stop;
        let start_timeout = self.server.start_timeout.unwrap_or_default().max(START_TIMEOUT);
        let mut pause = FIRST_PAUSE;
        while let Some(started) =
            stop.run_until_cancelled(timeout(start_timeout, self.connect_and_list())).await
        {
            let problem = match started {
                Ok(Ok(connection)) => {
                    let since = Instant::now();
                    let Some(problem) = self.serve(connection).await else { continue };
                    if since.elapsed() > STEADY_AFTER {
                        pause = FIRST_PAUSE;
                    }
                    problem
                }
                Ok(Err(problem)) => problem,
                Err(_) => {
                    format!("it did not answer within {} seconds", start_timeout.as_secs()).into()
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
            state.lacked_login = self.login.as_ref().is_some_and(|login| login.was_refused());
        });
    }

    fn log(&self, fault: &Fault, message: &str) {
        let problem = self.shared.masker.text(&fault.logged);
        tracing::warn!(server = self.server.name, problem = &*problem, "{message}");
    }

    async fn connect_and_list(&self) -> Result<Connection, Fault> {
        let connection = self.connect().await?;
        self.list_tools(&connection.session).await?;
        Ok(connection)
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

    /// Serves until the connection ends or the gateway stops, and says why it ended. None where only
    /// its session has expired.
    async fn serve(&self, Connection { session, running, mut child }: Connection) -> Option<Fault> {
        self.state.send_modify(|state| {
            state.session = Some(Arc::clone(&session));
            state.problem = None;
            state.lacked_login = false;
            state.instructions = session.instructions.clone();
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
        let mut closed = Box::pin(running.waiting());
        let problem = tokio::select! {
            () = session.expired() => {
                // Each of the other open requests still gets its refusal, and can then be sent again.
                self.state.send_modify(|state| state.session = None);
                tokio::spawn(session.dropped.clone().run_until_cancelled_owned(closed));
                return None;
            }
            _ = &mut closed => "the connection closed".to_owned(),
            () = session.broken() => "the connection broke".to_owned(),
            problem = exited => problem,
            () = self.stop.cancelled() => "it was stopped".to_owned(),
            never = follow_tools => never,
            never = session.listen() => never,
            never = session.follow_roots() => never,
        };
        closer.cancel();
        Some(match &mut child {
            Some(child) => child.explain(problem, &self.shared.masker).await,
            None => problem.into(),
        })
    }
}
