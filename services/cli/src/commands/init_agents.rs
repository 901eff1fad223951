//! `init` with no file: hooks and memory tools for the coding agents on this machine.

use std::path::{Path, absolute};

use clap::builder::{PossibleValuesParser, TypedValueParser};
use deedlog_config::init::Launcher;
use deedlog_config::init::agents::{self, Remote, Standing};
use deedlog_events::origin::Client;
use deedlog_hook::transcripts;
use serde_json::json;

use super::init::show;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

pub(super) fn client_among(clients: &[Client]) -> impl TypedValueParser<Value = Client> + use<> {
    PossibleValuesParser::new(clients.iter().map(|client| client.as_str()))
        .try_map(|name| name.parse::<Client>())
}

pub(super) fn set_up(
    mut clients: Vec<Client>,
    launcher: &Launcher,
    model: Option<&str>,
    writes: bool,
    context: &Context,
) -> Outcome {
    if clients.is_empty() {
        clients.extend(Client::ALL.iter().filter(|client| agents::is_installed(**client)));
    }
    if clients.is_empty() {
        return Err(Exit::refused(format!(
            "no coding agent was found, by its folder in your home or its program on the PATH. Name one with --client ({}), or give an MCP client's file",
            Client::NAMES.join(", ")
        )));
    }
    let remote = remote(context)?;
    let mut plan = agents::plan(&clients, launcher, remote.as_ref(), model)?;
    if writes {
        plan.apply().map_err(Exit::unreachable)?;
    }
    let is_in_place = writes || plan.changes.is_empty();
    plan.notes.extend(clients.iter().flat_map(|client| left_to_do(*client, is_in_place)));
    plan.notes.extend(remote.map(|remote| {
        format!("For the team's memory tools, add {}/mcp to each client as an MCP server, with the same key.", remote.url)
    }));
    let mut report = json!(plan);
    report["clients"] = json!(clients);
    report["written"] = (writes && !plan.changes.is_empty()).into();
    context.format.print(&report, |_| show(&plan, false))?;
    let titles = clients.iter().map(|client| client.title()).collect::<Vec<_>>().join(", ");
    output::note(match (plan.changes.is_empty(), writes) {
        (true, _) => format!("Nothing to change: deedlog is set up for {titles}."),
        (false, true) => format!(
            "Written for {titles}. It counts from a client's next start. `deedlog doctor` checks it, and --revert undoes it."
        ),
        (false, false) => format!(
            "This is the plan for {titles}. Nothing was written. Add --write to make this change."
        ),
    });
    plan.notes.iter().for_each(output::note);
    Ok(())
}

pub(super) fn revert(clients: &[Client], config: &Path, context: &Context) -> Outcome {
    let plan = agents::revert(config, Some(clients).filter(|clients| !clients.is_empty()))?;
    let mut report = json!(plan);
    report["written"] = (!plan.changes.is_empty()).into();
    context.format.print(&report, |_| show(&plan, true))?;
    plan.notes.iter().for_each(output::note);
    output::note(match plan.changes.is_empty() {
        _ if !plan.stayed.is_empty() => "The rest is put back. The ledger stays as it is.",
        true => "Nothing to put back.",
        false => "Put back. Restart the clients. The ledger stays as it is.",
    });
    Ok(())
}

fn remote(context: &Context) -> Outcome<Option<Remote>> {
    let Some(url) = context.url.clone() else { return Ok(None) };
    // It refuses a malformed URL, key or authority.
    context.client()?;
    let key = std::env::var("DEEDLOG_KEY").ok().filter(|key| !key.is_empty());
    let key = key.ok_or_else(|| Exit::usage("--url needs an agent's key in DEEDLOG_KEY"))?;
    Ok(Some(Remote {
        url,
        key,
        authority: context.connector.authority.as_ref().map(absolute).transpose()?,
    }))
}

fn left_to_do(client: Client, is_in_place: bool) -> impl Iterator<Item = String> {
    let title = client.title();
    let hindrance = match agents::standing(client) {
        Standing::Hindered(what) if is_in_place => {
            Some(format!("{title} is not recorded yet: {what}."))
        }
        _ if !is_in_place && client == Client::Codex => {
            Some(format!("{title} will skip the hooks until you trust them, under /hooks."))
        }
        _ if client == Client::Gemini => {
            Some(format!("{title} runs hooks only in folders that you have told it to trust."))
        }
        _ => None,
    };
    let has_past = is_in_place && !transcripts::usual_folders(client).is_empty();
    hindrance.into_iter().chain(
        has_past
            .then(|| format!("`deedlog import --client {client}` adds what {title} did before.")),
    )
}
