//! `doctor`: starts each configured server, and says which fails and why. It looks at the coding agents, the disk and the brokers too.

use deedlog_config::Nats;
use deedlog_events::identity::Principal;
use deedlog_gateway::{Caller, Gateway};
use serde_json::json;

use super::doctor_agents::Recording;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

pub(crate) async fn run(context: &Context) -> Outcome {
    let config = context.config()?;
    let path = config.path.clone();
    let brokers = broker_warnings(context, &config.settings.nats).await;
    // It calls no tool, so it needs no node.
    let node = deedlog_client::Client::unix(context.local.socket.clone(), None);
    let gateway = Gateway::new(config, node.clone(), context.local.dir.path());
    let servers = gateway.examine().await;
    let without_undo = gateway.tools_without_undo(&Caller::new(Principal::owner(), node, None));
    gateway.shut_down().await;
    let search = gateway.examine_search().await;
    let recording = Recording::examine(context).await?;
    let ok = recording.is_ok()
        && search.is_empty()
        && servers.iter().all(|server| server.problem.is_none());
    let mut report = json!({ "ok": ok, "config": path, "servers": servers, "search_problems": search, "without_undo": without_undo, "broker_warnings": brokers });
    for (key, value) in json!(recording).as_object().into_iter().flatten() {
        report[key] = value.clone();
    }
    context.format.print(&report, |_| {
        recording.show()?;
        search.iter().try_for_each(|problem| output::line(format!("search: {problem}")))?;
        brokers.iter().try_for_each(|warning| output::line(format!("nats: {warning}")))?;
        if servers.is_empty() {
            return output::line(format!(
                "No servers are configured in {}. `deedlog init FILE` takes them from a client's file.",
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
        output::table(&["SERVER", "STATUS", "TOOLS", "PROBLEM"], rows)?;
        if without_undo.is_empty() {
            return Ok(());
        }
        output::line("\nThese tools change things, and have no undo recipe:")?;
        without_undo
            .iter()
            .try_for_each(|tool| output::line(format!("  {}", output::cell(tool, 400))))
    })?;
    if ok { Ok(()) } else { Err(Exit::FOUND_WRONG) }
}

async fn broker_warnings(context: &Context, nats: &Nats) -> Vec<String> {
    let checked = deedlog_server::check_brokers(&context.local, nats).await;
    checked
        .unwrap_or_else(|fault| vec![format!("cannot check for `sync_interval: always`: {fault}")])
}
