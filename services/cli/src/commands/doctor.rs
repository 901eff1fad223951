//! `doctor`: starts each configured server, and says which fails and why.

use deedlog_gateway::Gateway;
use serde_json::json;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

pub(crate) async fn run(context: &Context) -> Outcome {
    let config = context.config()?;
    let path = config.path.clone();
    // It calls no tool, so it needs no node.
    let gateway = Gateway::new(
        config,
        deedlog_client::Client::unix(context.local.socket(), None),
        context.local.file("results"),
    );
    let servers = gateway.examine().await;
    gateway.shut_down().await;
    let ok = servers.iter().all(|server| server.problem.is_none());
    context.format.print(&json!({ "ok": ok, "config": path, "servers": servers }), |_| {
        if servers.is_empty() {
            return output::line(format!(
                "No servers are configured in {}. `deedlog init` takes them from a client's file.",
                context.config_path()?.display()
            ));
        }
        let rows = servers.iter().map(|server| {
            [
                server.name.clone(),
                server.status.into(),
                server.tools.to_string(),
                server.problem.clone().unwrap_or_default(),
            ]
        });
        output::table(&["SERVER", "STATUS", "TOOLS", "PROBLEM"], rows)
    })?;
    if ok { Ok(()) } else { Err(Exit::FOUND_WRONG) }
}
