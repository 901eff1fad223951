//! `undo`, and the commands that lead up to it.

use std::sync::Arc;

use deedlog_client::Client;
use deedlog_client::proto::{UndoPlan, UndoRequest, UndoStep};
use deedlog_events::identity::Principal;
use deedlog_events::undo::StepStatus;
use deedlog_events::without_middle;
use deedlog_files::Machine;
use deedlog_files::undo::{self, Report};
use deedlog_gateway::{Caller, Gateway, check_plan};
use deedlog_server::interrupted;

use super::selector::{Selector, caught_up_store};
use super::{diff, runs, trace};
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::{self, cell, short_time};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// See the runs that agents made
    #[command(subcommand)]
    Runs(runs::Command),
    /// Show what a run did to files, as a patch
    Diff(diff::Args),
    /// Show what a run changed and, with --apply, take back all that can be
    Undo(Args),
    /// Show where a memory came from, which runs were handed it, and what they did after
    Trace(trace::Args),
}

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    selector: Selector,
    /// Carry the plan out. Without this it is only shown
    #[arg(long)]
    apply: bool,
    /// With --apply: do nothing unless the plan still has this digest
    #[arg(long, value_name = "DIGEST", requires = "apply")]
    plan: Option<String>,
    /// Restore a file even where later edits collide. A redo brings those back
    #[arg(long)]
    force: bool,
    /// Take back the undo
    #[arg(long)]
    redo: bool,
    /// Plan from the record alone: read no file, and ask no server what has changed since
    #[arg(long, conflicts_with = "apply")]
    record_only: bool,
}

pub(crate) async fn run(command: Command, context: &Context) -> Outcome {
    match command {
        Command::Runs(command) => runs::run(command, context).await,
        Command::Diff(args) => diff::run(args, context).await,
        Command::Trace(args) => trace::run(args, context).await,
        Command::Undo(args) => {
            let is_redo = args.redo;
            let plan = undo(args, context).await?;
            context
                .format
                .print(&plan, |plan| show(plan, if is_redo { "redo" } else { "undo" }))?;
            if plan.applied && plan.steps.iter().any(is_left_behind) {
                return Err(Exit::FOUND_WRONG);
            }
            Ok(())
        }
    }
}

async fn undo(args: Args, context: &Context) -> Outcome<UndoPlan> {
    let node = context.client()?;
    let (request, within) = args.selector.resolve(&node).await?;
    let request = UndoRequest { redo: args.redo, skip_files: true, ..request };
    let machine =
        if args.record_only { None } else { caught_up_store(&node, context, &request).await? };
    let recorded = node.plan_undo(request.clone()).await?;
    let files = undo::Request {
        within,
        force: args.force,
        redo: args.redo,
        ..undo::Request::of(&recorded)
    };
    if args.record_only {
        return Ok(recorded);
    }
    let request = UndoRequest {
        run_id: recorded.run_id.clone(),
        record_only: false,
        through_seq: Some(recorded.as_of_seq),
        ..request
    };
    let gateway = Gateway::new(context.config()?, node.clone(), context.local.dir.path());
    let is_local = context.url.is_none() && gateway.has_a_server_of(&recorded);
    let caller = Caller::new(Principal::owner(), node.acting_for(&Principal::owner()), None)
        .asking(super::oversight::terminal_asker());
    let machine = machine.filter(|_| !files.calls.is_empty());
    let undoing = Undoing { node, gateway, caller, machine, files, request, recorded };
    if !is_local {
        return undoing.run(args.apply, args.plan, Servers::Nodes).await;
    }
    let outcome = tokio::select! {
        plan = undoing.run(args.apply, args.plan, Servers::Own) => plan,
        () = interrupted()? => Err(Exit::refused("interrupted; run it again to go on")),
    };
    undoing.gateway.cancel_calls();
    undoing.gateway.shut_down().await;
    outcome
}

/// Whose servers make the compensating calls: this config's where the run called one of them.
#[derive(Clone, Copy)]
enum Servers {
    Own,
    Nodes,
}

/// The files are this command's own work, since they are on this machine wherever the node is.
struct Undoing {
    node: Client,
    gateway: Arc<Gateway>,
    caller: Caller,
    machine: Option<Machine>,
    files: undo::Request,
    request: UndoRequest,
    recorded: UndoPlan,
}

impl Undoing {
    async fn run(
        &self,
        applies: bool,
        shown: Option<String>,
        servers: Servers,
    ) -> Outcome<UndoPlan> {
        if let Some(shown) = shown {
            check_plan(&self.plan(servers).await?, &shown)?;
        }
        if applies { self.apply(servers).await } else { self.plan(servers).await }
    }

    async fn plan(&self, servers: Servers) -> Outcome<UndoPlan> {
        let report = match &self.machine {
            Some(machine) => machine.plan_undo(self.files.clone()).await?,
            None => Report::default(),
        };
        let request = self.request.clone();
        let mut plan = match servers {
            _ if self.recorded.steps.iter().all(|step| step.calls.is_empty()) => {
                self.recorded.clone()
            }
            Servers::Own => self.gateway.plan_undo(&self.caller, request).await?,
            Servers::Nodes => self.node.plan_undo(request).await?,
        };
        report.add_to(&mut plan, self.gateway.masker());
        plan.digest = Some(report.digest_with(&plan));
        Ok(plan)
    }

    async fn apply(&self, servers: Servers) -> Outcome<UndoPlan> {
        let report = match &self.machine {
            Some(machine) => machine.apply_undo(self.files.clone(), progress()).await?,
            None => Report::default(),
        };
        let request = self.request.clone();
        let mut plan = match servers {
            Servers::Own => self.gateway.apply_undo(&self.caller, request).await?,
            Servers::Nodes => self.node.apply_undo(request).await?,
        };
        report.add_to(&mut plan, self.gateway.masker());
        Ok(plan)
    }
}

fn progress() -> impl Fn(u64, u64) {
    let bar = output::progress(0);
    move |done, total| {
        bar.set_length(total);
        bar.set_position(done);
    }
}

fn is(step: &UndoStep, status: StepStatus) -> bool {
    step.status == status.as_str()
}

/// Whether a change is left that an undo should have taken back.
fn is_left_behind(step: &UndoStep) -> bool {
    let is_done = [StepStatus::Undone, StepStatus::Redone, StepStatus::Skipped]
        .iter()
        .any(|it| is(step, *it));
    step.is_incomplete || !is_done && !step.beyond_recipe
}

fn show(plan: &UndoPlan, verb: &str) -> Outcome {
    if plan.steps.is_empty() {
        let why = if verb == "redo" { "no step was undone" } else { "no step changed anything" };
        return output::line(format!("There is nothing to {verb}: {why}."));
    }
    let rows = plan.steps.iter().map(|step| {
        [
            step.id.clone(),
            short_time(&step.timestamp),
            step.agent.clone(),
            format!("{}:{}", step.server_name(), step.tool_name()),
            without_middle(step.subject(), 60),
            step.status.clone(),
            step.message.clone(),
        ]
    });
    output::table(&["ID", "TIME", "AGENT", "TOOL", "ON", "STATUS", "UNDO"], rows)?;
    show_files(plan)?;
    let counts = StepStatus::ALL.iter().filter_map(|status| {
        let count = plan.steps.iter().filter(|step| is(step, *status)).count();
        (count > 0).then(|| format!("{count} {status}"))
    });
    let advice = match (plan.applied, plan.steps.iter().any(|step| step.undoable)) {
        (true, _) => String::new(),
        (false, true) => {
            let exactly = plan
                .digest
                .as_ref()
                .map(|it| format!(", or --apply --plan {it} to {verb} only if it is still this"));
            format!(" Nothing was changed. Add --apply to {verb}{}.", exactly.unwrap_or_default())
        }
        (false, false) => format!(" Nothing is left that can be {verb}ne."),
    };
    output::note(format!("{}.{advice}", counts.collect::<Vec<_>>().join(", ")));
    Ok(())
}

fn show_files(plan: &UndoPlan) -> Outcome {
    if !plan.files.is_empty() {
        let here =
            std::env::current_dir().map(|here| format!("{}/", here.display())).unwrap_or_default();
        let rows = plan.files.iter().map(|file| {
            let path = file.path.strip_prefix(&here).unwrap_or(&file.path);
            [path.to_owned(), file.status.clone(), file.message.clone()]
        });
        output::line("")?;
        output::table(&["FILE", "STATUS", "UNDO"], rows)?;
    }
    if let more @ 1.. = plan.total_files - plan.files.len() as u64 {
        output::line(format!("and {more} more files"))?;
    }
    if !plan.unreached.is_empty() {
        output::line("\nNot undone, since no undo reaches it:")?;
    }
    plan.unreached.iter().try_for_each(|what| output::line(format!("  {}", cell(what, 2000))))
}
