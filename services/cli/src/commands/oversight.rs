//! `approvals` and `tools`: what a person is asked to allow.

use std::io::IsTerminal;
use std::sync::Arc;

use deedlog_client::proto::*;
use deedlog_gateway::{AskUser, Gateway, approve_command};

use crate::context::Context;
use crate::exit::Outcome;
use crate::output;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// See, approve and deny the calls that are held for a person
    #[command(subcommand)]
    Approvals(Approvals),
    /// See the servers' tools as they were pinned, and approve changes to them
    #[command(subcommand)]
    Tools(Tools),
}

#[derive(clap::Subcommand)]
pub(crate) enum Approvals {
    /// The calls that wait for an answer, oldest first
    List {
        /// Also those that are answered, and that their caller has yet to repeat
        #[arg(long)]
        all: bool,
        /// Go on from an earlier page
        #[arg(long)]
        cursor: Option<u64>,
    },
    /// Let a held call run once, when its caller repeats it
    Approve(Answer),
    /// Refuse a held call
    Deny(Answer),
    /// Refuse a call that was approved, and has not run
    Withdraw(Answer),
}

#[derive(clap::Args)]
pub(crate) struct Answer {
    id: String,
    /// Why, for the record and for the caller
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    reason: Option<String>,
}

impl Answer {
    fn denial(self) -> AnswerApprovalRequest {
        let reason = self.reason.unwrap_or_default();
        AnswerApprovalRequest { id: self.id, reason, ..AnswerApprovalRequest::default() }
    }
}

#[derive(clap::Subcommand)]
pub(crate) enum Tools {
    /// Every pinned tool. The configured servers are started and looked at first
    List {
        #[arg(value_name = "SERVER[:TOOL]")]
        name: Option<String>,
        /// Only those that wait for approval
        #[arg(long)]
        changed: bool,
    },
    /// How tools differ from their pins. The configured servers are started and looked at first
    Diff {
        #[arg(value_name = "SERVER[:TOOL]")]
        name: Option<String>,
        /// How many changes to pass over
        #[arg(long, default_value_t = 0, value_name = "N")]
        offset: u32,
    },
    /// Pin a changed tool, or all those of a server, as last seen
    Approve {
        #[arg(value_name = "SERVER[:TOOL]")]
        name: String,
        /// Refuse if it is no longer the version with this digest
        #[arg(long)]
        digest: Option<String>,
    },
}

pub(crate) async fn run(command: Command, context: &Context) -> Outcome {
    match command {
        Command::Approvals(Approvals::List { all, cursor }) => {
            let cursor = cursor.unwrap_or_default();
            list_approvals(ListApprovalsRequest { all, cursor, limit: None }, context).await
        }
        Command::Approvals(Approvals::Approve(args)) => {
            answer(AnswerApprovalRequest { approve: true, ..args.denial() }, context).await
        }
        Command::Approvals(Approvals::Deny(args)) => answer(args.denial(), context).await,
        Command::Approvals(Approvals::Withdraw(args)) => {
            answer(AnswerApprovalRequest { withdraw: true, ..args.denial() }, context).await
        }
        Command::Tools(command) => tools(command, context).await,
    }
}

/// Asks at the terminal, where a person is at one.
pub(crate) fn terminal_asker() -> Option<AskUser> {
    let ask = |question: String| {
        output::note(format!("{question}\nAllow it? [y/N]"));
        let mut line = String::new();
        let read = std::io::stdin().read_line(&mut line).ok()?;
        (read > 0).then(|| matches!(&*line.trim().to_lowercase(), "y" | "yes"))
    };
    let ask_user: AskUser = Arc::new(move |question| {
        Box::pin(async move { tokio::task::spawn_blocking(move || ask(question)).await.ok()? })
    });
    (std::io::stdin().is_terminal() && std::io::stderr().is_terminal()).then_some(ask_user)
}

async fn list_approvals(request: ListApprovalsRequest, context: &Context) -> Outcome {
    let listed = context.client()?.list_approvals(request).await?;
    context.format.print(&listed, |listed| {
        if listed.approvals.is_empty() {
            return output::line("No call is held.");
        }
        let rows = listed.approvals.iter().map(|held| {
            [
                held.id.clone(),
                held.state.clone(),
                held.agent.clone(),
                format!("{}:{}", held.server_name, held.tool_name),
                target(held),
                output::short_time(&held.expires_at),
                output::cell(&held.rules.join(", "), 40),
                output::cell(held.reason(), 40),
                output::cell(held.arguments_json(), 60),
            ]
        });
        output::table(
            &["ID", "STATE", "AGENT", "TOOL", "FOR", "EXPIRES", "RULES", "REASON", "ARGUMENTS"],
            rows,
        )?;
        let shown = listed.approvals.len();
        let total = listed.total;
        output::note(format!("{shown} of {total}. `deedlog activity show ID` shows one whole."));
        listed
            .next_cursor
            .inspect(|next| output::note(format!("For the next page: --cursor {next}")));
        Ok(())
    })
}

/// Its project, its organization and its folder.
fn target(held: &Approval) -> String {
    let parts = [&held.project_id, &held.organization_id, &held.folder];
    parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(", ")
}

async fn answer(request: AnswerApprovalRequest, context: &Context) -> Outcome {
    let approve = request.approve;
    context.format.print(&context.client()?.answer_approval(request).await?, |held| {
        let call = output::cell(&format!("{}:{}", held.server_name, held.tool_name), 600);
        let until = output::short_time(&held.expires_at);
        output::line(match approve {
            true => format!(
                "Approved. {} may repeat its call of {call} once, until {until}.",
                held.agent
            ),
            false => format!("Denied. The call of {call} will not run."),
        })
    })
}

async fn tools(command: Tools, context: &Context) -> Outcome {
    let client = context.client()?;
    if context.url.is_none() && !matches!(command, Tools::Approve { .. }) {
        let gateway = Gateway::new(context.config()?, client.clone(), context.local.dir.path());
        let observed = gateway.observe_tools().await;
        gateway.shut_down().await;
        for server in observed? {
            let Some(problem) = server.problem else { continue };
            output::note(format!("warning: {} was not looked at: {problem}", server.name));
        }
    }
    let listed = match command {
        Tools::List { name, changed } => {
            let name = name.unwrap_or_default();
            client.list_tools(ListToolsRequest { name, changed_only: changed }).await?
        }
        Tools::Approve { name, digest } => {
            let digest = digest.unwrap_or_default();
            client.approve_tools(ApproveToolsRequest { name, digest }).await?
        }
        Tools::Diff { name, offset } => {
            let request = DiffToolsRequest { name: name.unwrap_or_default(), offset };
            let found = client.diff_tools(request).await?;
            return context.format.print(&found, |found| show_differences(found, offset));
        }
    };
    context.format.print(&listed, |listed| {
        if listed.tools.is_empty() {
            return output::line("No such tools are on record.");
        }
        let rows = listed.tools.iter().map(|tool| {
            let seen = output::short_time(&tool.seen_at);
            let by = tool.approved_by().to_owned();
            [tool.name.clone(), tool.state.clone(), seen, by, tool.server_id.clone()]
        });
        output::table(&["TOOL", "STATE", "SINCE", "APPROVED BY", "SERVER ID"], rows)
    })
}

fn show_differences(found: &DiffToolsResponse, offset: u32) -> Outcome {
    for change in &found.changes {
        let Some(tool) = &change.tool else { continue };
        let name = output::cell(&tool.name, 600);
        let since = output::short_time(&tool.seen_at);
        let command = output::cell(&approve_command(&tool.name), 1200);
        output::line(format!(
            "{name} is {} since {since}\n{}",
            tool.state,
            change.diff.trim_end()
        ))?;
        output::line(format!("To accept it: {command} --digest {}\n", tool.digest))?;
    }
    match (found.total, u64::from(offset) + found.changes.len() as u64) {
        (0, _) => output::line("No tool differs from its pin."),
        (total, shown) if total > shown => {
            output::line(format!("{} more differ: add --offset {shown}", total - shown))
        }
        _ => Ok(()),
    }
}
