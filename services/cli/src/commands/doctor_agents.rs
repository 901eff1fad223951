//! What `doctor` says of the coding agents, and of the disk that they are recorded on.

use deedlog_client::proto::{DiskStatus, StatusRequest};
use deedlog_config::init::agents::{self, Standing};
use deedlog_events::origin::Client;
use deedlog_events::time;
use deedlog_store::Snapshot;
use serde::Serialize;

use super::status;
use crate::context::Context;
use crate::exit::Outcome;
use crate::output;

#[derive(Serialize)]
pub(super) struct Recording {
    clients: Vec<ClientReport>,
    paused_until: Option<String>,
    disk: Option<DiskStatus>,
    /// Why the node would take no call.
    ledger_problem: Option<String>,
}

#[derive(Serialize)]
struct ClientReport {
    client: Client,
    installed: bool,
    recorded: bool,
    /// Of a team's ledger.
    url: Option<String>,
    last_heard: Option<String>,
    problem: Option<String>,
}

impl Recording {
    pub(super) async fn examine(context: &Context) -> Outcome<Self> {
        let clients: Vec<ClientReport> =
            Client::ALL.iter().map(|client| examine(*client, context)).collect();
        // A hook would start the node, so that is tried too.
        let has_local_hooks = clients.iter().any(|client| client.recorded && client.url.is_none());
        let node =
            if has_local_hooks { Some(context.client()?) } else { context.running_client()? };
        let (disk, ledger_problem) = match node {
            Some(node) => match node.status(StatusRequest {}).await {
                Ok(status) => (status.disk, status.failure),
                Err(error) => (None, Some(error.message)),
            },
            None => {
                let ledger = Snapshot::open(&context.local.dir).ok();
                (
                    ledger.and_then(|it| {
                        deedlog_node::disk_status(context.local.dir.path(), &it.reader)
                    }),
                    None,
                )
            }
        };
        Ok(Self {
            clients,
            paused_until: context.notes.paused_until().map(time::format),
            disk,
            ledger_problem,
        })
    }

    pub(super) fn is_ok(&self) -> bool {
        self.ledger_problem.is_none() && self.clients.iter().all(|client| client.problem.is_none())
    }

    pub(super) fn show(&self) -> Outcome {
        let rows = self.clients.iter().map(|it| {
            let note = match (&it.problem, &it.url) {
                (Some(problem), _) => problem.clone(),
                (None, Some(url)) => format!("on {url}"),
                (None, None) if it.recorded => String::new(),
                (None, None) if it.installed => {
                    format!("run `deedlog init --client {} --write`", it.client)
                }
                (None, None) => "it is not installed".into(),
            };
            let heard = it.last_heard.as_deref().map_or_else(|| "never".into(), output::short_time);
            [it.client.to_string(), if it.recorded { "yes" } else { "no" }.into(), heard, note]
        });
        output::table(&["CLIENT", "RECORDED", "LAST HEARD", "NOTE"], rows)?;
        let problem = self.ledger_problem.iter().map(|problem| ("LEDGER", problem.clone()));
        let fields: Vec<_> = status::recording(self.disk.as_ref(), self.paused_until.as_deref())
            .chain(problem)
            .collect();
        if !fields.is_empty() {
            output::line("")?;
            output::fields(fields)?;
        }
        output::line("")
    }
}

fn examine(client: Client, context: &Context) -> ClientReport {
    let standing = agents::standing(client);
    ClientReport {
        client,
        installed: agents::is_installed(client),
        recorded: matches!(standing, Standing::Recorded(_)),
        url: if let Standing::Recorded(url) = &standing { url.clone() } else { None },
        last_heard: context.notes.last_heard(client).map(time::format),
        problem: if let Standing::Hindered(problem) = standing { Some(problem) } else { None },
    }
}
