//! `suspend` and `resume`.

use deedlog_client::Client;
use deedlog_client::proto::{
    ActivityFilter, ControlsInForce, ListActivityRequest, ResumeRequest, SuspendRequest, Suspension,
};
use deedlog_events::identity::Principal;

use super::run_name;
use crate::context::Context;
use crate::exit::Outcome;
use crate::output;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Refuse every call of an agent, of a run or of everyone, at every gateway and hook
    #[command(group = clap::ArgGroup::new("target").args(["agent", "run", "all"]).required(true))]
    Suspend {
        #[command(flatten)]
        whom: Whom,
        /// Why, for the record and for the agent
        #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
        reason: Option<String>,
    },
    /// End a suspension. Where only one stands, it need not be named
    Resume(Whom),
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub(crate) struct Whom {
    /// As `activity list` shows it, such as claude-code or a key's name
    agent: Option<String>,
    #[arg(long, value_name = "ID", help = format!("A run. {}", run_name::HELP))]
    run: Option<String>,
    /// Everyone
    #[arg(long)]
    all: bool,
}

pub(crate) async fn run(command: Command, context: &Context) -> Outcome {
    let node = context.client()?;
    let in_force = match command {
        Command::Suspend { whom: Whom { agent, run, all }, reason } => {
            let request = SuspendRequest {
                agent: agent.unwrap_or_default(),
                run_id: run_name::resolve_option(&node, run).await?,
                all,
                reason: reason.unwrap_or_default(),
            };
            let in_force = node.suspend(request.clone()).await?;
            warn_if_unheard_of(&node, request).await;
            in_force
        }
        Command::Resume(Whom { agent, run, all }) => {
            let run_id = run_name::resolve_option(&node, run).await?;
            node.resume(ResumeRequest { agent: agent.unwrap_or_default(), run_id, all, seq: None })
                .await?
        }
    };
    warn_of_laggards(&in_force);
    context.format.print(&in_force, |in_force| {
        let resumed = in_force.resumed.iter().map(|it| ("resumed", it.target().to_string()));
        output::fields(
            resumed.chain(in_force.suspensions.iter().map(|it| ("suspended", describe(it)))),
        )
    })
}

pub(super) fn describe(suspension: &Suspension) -> String {
    let since = output::short_time(&suspension.since);
    let reason = suspension.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
    format!("{}, by {} since {since}{reason}", suspension.target(), suspension.suspended_by)
}

pub(super) fn warn_of_laggards(in_force: &ControlsInForce) {
    for gateway in &in_force.gateways_behind {
        output::note(format!(
            "warning: a gateway has not fetched this yet, and makes no call until it has: {gateway}"
        ));
    }
}

/// A slip in a name stops nobody.
async fn warn_if_unheard_of(
    node: &Client,
    SuspendRequest { agent, run_id, all, .. }: SuspendRequest,
) {
    let agent = Principal::agent_of(&agent).to_owned();
    let filter = Some(ActivityFilter { agent, run_id, ..Default::default() });
    let listed =
        node.list_activity(ListActivityRequest { filter, limit: Some(1), ..Default::default() });
    if !all && listed.await.is_ok_and(|listed| listed.total == 0) {
        output::note(
            "warning: no call of that name is on record. `deedlog runs list` shows the agents and their runs.",
        );
    }
}
