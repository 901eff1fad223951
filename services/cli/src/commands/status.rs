//! `status` and `stop`. Neither starts a node.

use deedlog_client::proto::{StatusRequest, StopRequest};
use serde_json::json;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

pub(crate) async fn status(context: &Context) -> Outcome {
    let client = context.running_client()?.ok_or_else(|| Exit::unreachable(no_node(context)))?;
    context.format.print(&client.status(StatusRequest {}).await?, |status| {
        let views: Vec<String> = status
            .projections
            .iter()
            .map(|view| format!("{} at {}", view.name, view.seq))
            .collect();
        let nats = status.nats.as_ref().map(|nats| {
            let problem = nats.problem.as_ref().map(|problem| format!(" ({problem})"));
            format!("{} at {}{}", nats.stream, nats.seq, problem.unwrap_or_default())
        });
        let witnesses = status.witnesses.iter().map(|witness| {
            let problem = witness.problem.as_ref().map(|problem| format!(" ({problem})"));
            format!("{} at {}{}", witness.name, witness.size, problem.unwrap_or_default())
        });
        let backlog = status.search_model.as_ref().map(|_| {
            let problem = status.search_problem.as_ref().map(|problem| format!(" ({problem})"));
            format!("{}{}", status.embedding_backlog, problem.unwrap_or_default())
        });
        output::fields([
            ("role", status.role.clone()),
            (
                "process",
                format!(
                    "{}{}",
                    status.pid,
                    if status.background { ", in the background" } else { "" }
                ),
            ),
            ("version", status.version.clone()),
            ("listen", status.listen().to_owned()),
            ("origin", status.origin.clone()),
            ("size", format!("{} entries, {} signed", status.size, status.signed)),
            ("projections", views.join(", ")),
            ("search model", status.search_model().to_owned()),
            ("embedding backlog", backlog.unwrap_or_default()),
            ("nats", nats.unwrap_or_default()),
            ("witnesses", witnesses.collect::<Vec<_>>().join(", ")),
            (
                "erasures owed",
                if status.erasures_owed > 0 {
                    status.erasures_owed.to_string()
                } else {
                    String::new()
                },
            ),
            ("WRITES FAILED", status.failure().to_owned()),
        ])
    })
}

pub(crate) async fn stop(context: &Context) -> Outcome {
    let Some(client) = context.running_client()? else {
        return context
            .format
            .print(&json!({ "stopped": false }), |_| output::line(no_node(context)));
    };
    let pid = client.status(StatusRequest {}).await?.pid;
    client.stop(StopRequest {}).await?;
    drop(client);
    if context.url.is_none() {
        context.local.wait_for_exit(pid).await?;
    }
    context.format.print(&json!({ "stopped": true, "pid": pid }), |_| output::line("stopped"))
}

pub(super) fn no_node(context: &Context) -> String {
    format!("no node is running on {}", context.local.dir.path().display())
}
