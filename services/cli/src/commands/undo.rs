//! `undo`, and the commands that lead up to it.

use deedlog_client::proto::{UndoPlan, UndoRequest, UndoStep};
use deedlog_events::identity::Principal;
use deedlog_events::undo::StepStatus;
use deedlog_gateway::{Caller, Gateway};
use deedlog_server::interrupted;

use super::{run_name, runs, trace};
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::{self, cell, short_time};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// See the runs that agents made
    #[command(subcommand)]
    Runs(runs::Command),
    /// Show what a run changed and, with --apply, take back all that can be
    Undo(Args),
    /// Show where a memory came from, which runs were handed it, and what they did after
    Trace(trace::Args),
}

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub(crate) struct Args {
    /// A run: its id, the start of that, or `last` for the newest in this folder
    #[arg(long, value_name = "ID", group = "what")]
    run: Option<String>,
    /// One call or memory change
    #[arg(long, value_name = "ID", group = "what")]
    call: Option<String>,
    /// Only the steps from this time on: RFC 3339, a date, or an age such as 2h
    #[arg(long, value_name = "TIME")]
    since: Option<String>,
    /// Carry the plan out. Without this it is only shown
    #[arg(long)]
    apply: bool,
    /// Plan from the record alone, and ask no server what has changed since
    #[arg(long, conflicts_with = "apply")]
    record_only: bool,
}

pub(crate) async fn run(command: Command, context: &Context) -> Outcome {
    match command {
        Command::Runs(command) => runs::run(command, context).await,
        Command::Trace(args) => trace::run(args, context).await,
        Command::Undo(args) => {
            let plan = undo(args, context).await?;
            context.format.print(&plan, show)?;
            if plan.applied && plan.steps.iter().any(is_left_behind) {
                return Err(Exit::FOUND_WRONG);
            }
            Ok(())
        }
    }
}

/// Uses this config's servers where the run called one of them, and otherwise the node's.
async fn undo(args: Args, context: &Context) -> Outcome<UndoPlan> {
    let node = context.client()?;
    let request = UndoRequest {
        run_id: run_name::resolve_option(&node, args.run).await?,
        call_id: args.call.unwrap_or_default(),
        since: args.since.unwrap_or_default(),
        record_only: false,
    };
    let recorded = node.plan_undo(UndoRequest { record_only: true, ..request.clone() }).await?;
    let has_calls = recorded.steps.iter().any(|step| !step.calls.is_empty());
    if args.record_only || !args.apply && !has_calls {
        return Ok(recorded);
    }
    let gateway = Gateway::new(context.config()?, node.clone(), context.local.file("results"));
    if context.url.is_some() || !gateway.has_a_server_of(&recorded) {
        return Ok(match args.apply {
            true => node.apply_undo(request).await?,
            false => node.plan_undo(request).await?,
        });
    }
    let caller = Caller::new(Principal::owner(), node.acting_for(&Principal::owner()), None)
        .asking(super::oversight::terminal_asker());
    let work = async {
        match args.apply {
            true => gateway.apply_undo(&caller, request).await,
            false => gateway.plan_undo(&caller, request).await,
        }
    };
    let outcome = tokio::select! {
        plan = work => plan.map_err(Exit::from),
        () = interrupted()? => Err(Exit::refused("interrupted; run it again to go on")),
    };
    gateway.cancel_calls();
    gateway.shut_down().await;
    outcome
}

fn is(step: &UndoStep, status: StepStatus) -> bool {
    step.status == status.as_str()
}

/// Whether a change is left that an undo should have taken back.
fn is_left_behind(step: &UndoStep) -> bool {
    !is(step, StepStatus::Undone) && !is(step, StepStatus::Skipped) && !step.beyond_recipe
}

fn show(plan: &UndoPlan) -> Outcome {
    if plan.steps.is_empty() {
        return output::line("There is nothing to undo: no step changed anything.");
    }
    let rows = plan.steps.iter().map(|step| {
        [
            step.id.clone(),
            short_time(&step.timestamp),
            step.agent.clone(),
            format!("{}:{}", step.server_name(), step.tool_name()),
            cell(step.subject(), 60),
            step.status.clone(),
            step.message.clone(),
        ]
    });
    output::table(&["ID", "TIME", "AGENT", "TOOL", "ON", "STATUS", "UNDO"], rows)?;
    let counts = StepStatus::ALL.iter().filter_map(|status| {
        let count = plan.steps.iter().filter(|step| is(step, *status)).count();
        (count > 0).then(|| format!("{count} {status}"))
    });
    let advice = match (plan.applied, plan.steps.iter().any(|step| step.undoable)) {
        (true, _) => "",
        (false, true) => " Nothing was changed. Add --apply to undo.",
        (false, false) => " Nothing is left that can be undone.",
    };
    output::note(format!("{}.{advice}", counts.collect::<Vec<_>>().join(", ")));
    Ok(())
}
