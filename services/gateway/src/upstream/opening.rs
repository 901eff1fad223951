//! Opens a session with a server, in whichever way it takes.

use std::sync::Arc;

use deedlog_config::Launch;
use rmcp::model::ProtocolVersion;
use rmcp::service::ClientLifecycleMode;

use super::child::Child;
use super::fault::Fault;
use super::observed::Calls;
use super::roots::ServerRoots;
use super::session::{ConnectError, Running};
use super::{Session, Upstream, http, stdio};

pub(super) struct Connection {
    pub(super) session: Arc<Session>,
    pub(super) running: Running,
    pub(super) child: Option<Child>,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Handshake,
    Discovery,
    HandshakeOverSse,
}

impl Upstream {
    pub(super) async fn connect(&self) -> Result<Connection, Fault> {
        // Most servers still shake hands, and some fail on anything else.
        let ways: &[Way] = match self.server.launch {
            Launch::Stdio { .. } => &[Way::Handshake, Way::Discovery],
            Launch::Http { is_sse: false, .. } => {
                &[Way::Handshake, Way::Discovery, Way::HandshakeOverSse]
            }
            Launch::Http { is_sse: true, .. } => {
                &[Way::HandshakeOverSse, Way::Handshake, Way::Discovery]
            }
        };
        let mut first_refusal = None;
        for way in ways {
            match self.connect_by(*way).await {
                Ok(connection) => return Ok(connection),
                Err(ConnectError::Refused(words)) => drop(first_refusal.get_or_insert(words)),
                Err(ConnectError::Failed(fault)) if first_refusal.is_none() => return Err(fault),
                Err(ConnectError::Failed(_)) => {}
            }
        }
        let logged = "it is out of reach, or refuses to open a session".into();
        Err(Fault { told: first_refusal.unwrap_or_default(), logged })
    }

    async fn connect_by(&self, way: Way) -> Result<Connection, ConnectError<Fault>> {
        let lifecycle = match way {
            Way::Handshake | Way::HandshakeOverSse => ClientLifecycleMode::Initialize,
            Way::Discovery => ClientLifecycleMode::Discover {
                preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            },
        };
        let roots = self.server.takes_roots.then(|| ServerRoots::new(&self.shared.roots));
        let calls = Calls::new(&self.server.name, &self.shared.notices, roots);
        let passes_through = self.shared.passes_through;
        let failed = |problem: String| ConnectError::Failed(Fault::from(problem));
        let (opened, mut child) = match &self.server.launch {
            Launch::Http { url, headers, .. } if way == Way::HandshakeOverSse => {
                let transport = http::sse::Transport::open(url, headers, self.login.clone()).await;
                let transport = transport.map_err(ConnectError::Refused)?;
                (Session::open(transport, false, lifecycle, calls, passes_through).await, None)
            }
            Launch::Http { url, headers, .. } => {
                let transport =
                    http::transport(url, headers, self.login.clone()).map_err(failed)?;
                (Session::open(transport, true, lifecycle, calls, passes_through).await, None)
            }
            Launch::Stdio { command, args, env, cwd } => {
                let mut variables = self.server.inherited_env.0.clone();
                variables.extend(env.clone());
                let (mut child, pipes) =
                    Child::spawn(command, args, &variables, cwd).map_err(ConnectError::Failed)?;
                let opened = tokio::select! {
                    opened = Session::open(stdio::Transport::new(pipes), false, lifecycle, calls, passes_through) => opened,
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
}
