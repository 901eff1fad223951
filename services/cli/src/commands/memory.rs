//! `memory`: the owner's side of what agents remember.

use deedlog_client::Client;
use deedlog_client::proto::*;
use deedlog_hook::workspace;

use super::memory_output as show;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::Format;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Remember something, for the project in this folder
    Add {
        text: String,
        #[arg(long)]
        title: Option<String>,
        /// For this project instead
        #[arg(long, value_name = "NAME")]
        project: Option<String>,
        /// For every project instead
        #[arg(long, conflicts_with = "project")]
        all_projects: bool,
    },
    /// List memories, newest first
    List {
        /// active, pending, superseded, undone, forgotten, rejected, or all
        #[arg(long, default_value = "active")]
        status: String,
        #[command(flatten)]
        page: Page,
        /// As they stood at this seq or time
        #[arg(long, value_name = "SEQ|TIME")]
        as_of: Option<String>,
    },
    /// Find active memories, the best first
    Search {
        #[arg(required = true)]
        query: Vec<String>,
        #[arg(long, default_value_t = 8)]
        limit: u32,
        /// Only this domain; may be repeated
        #[arg(long = "domain", value_name = "DOMAIN")]
        domains: Vec<String>,
        /// Only this project; may be repeated
        #[arg(long = "project", value_name = "NAME")]
        projects: Vec<String>,
        #[arg(long, value_name = "SEQ|TIME")]
        as_of: Option<String>,
    },
    /// Show a memory with its revisions and provenance
    Show {
        id: String,
        #[arg(long, value_name = "SEQ|TIME")]
        as_of: Option<String>,
    },
    /// List what waits for an answer, or answer one: proposals, artifacts, open loops and confirmations
    Review {
        #[command(subcommand)]
        answer: Option<Review>,
        #[command(flatten)]
        page: Page,
    },
    /// Confirm a memory that waits. It supersedes what it contradicts
    Confirm(Accept),
    /// Replace a memory's text, as a new revision
    Correct {
        #[command(flatten)]
        edit: Edit,
        /// Fail if the memory is at another revision
        #[arg(long, value_name = "N")]
        expected_revision: Option<u32>,
    },
    /// Revert the last change to a memory, or restore a forgotten one
    Undo {
        /// [default: your own last change]
        id: Option<String>,
        /// Go to this revision, back or forward
        #[arg(long, value_name = "N")]
        to_revision: Option<u32>,
        /// Fail if the memory is at another revision
        #[arg(long, value_name = "N")]
        expected_revision: Option<u32>,
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Hide a memory from every agent
    Forget(Target),
}

#[derive(clap::Subcommand)]
pub(crate) enum Review {
    /// Make it active
    Accept(Accept),
    /// Make it active, with another text
    Edit(Edit),
    /// Turn it down
    Reject(Target),
}

#[derive(clap::Args)]
pub(crate) struct Page {
    /// At most 200
    #[arg(long, default_value_t = 50)]
    limit: u32,
    /// Go on from an earlier page
    #[arg(long)]
    cursor: Option<u64>,
}

#[derive(clap::Args)]
pub(crate) struct Target {
    id: String,
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Accept {
    #[command(flatten)]
    target: Target,
    /// Leave what it contradicts active
    #[arg(long)]
    keep_both: bool,
    /// Do nothing unless it, and what it would replace, are as `show` gave them with this digest
    #[arg(long)]
    digest: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Edit {
    #[command(flatten)]
    target: Target,
    /// The new text
    text: String,
    #[arg(long)]
    title: Option<String>,
}

pub(crate) async fn run(command: Command, context: &Context) -> Outcome {
    let client = context.client()?;
    let format = context.format;
    let list = async |status: String, page: Page, as_of: Option<String>| {
        let request = ListMemoriesRequest {
            identity: None,
            status,
            limit: Some(page.limit),
            as_of: as_of.unwrap_or_default(),
            cursor: page.cursor,
            query: String::new(),
        };
        format.print(&client.list_memories(request).await?, |page| {
            show::list(&page.memories, page.next_cursor)
        })
    };
    let decision = match command {
        Command::List { status, page, as_of } => {
            return list(if status == "all" { String::new() } else { status }, page, as_of).await;
        }
        Command::Review { answer: None, page } => return list("pending".into(), page, None).await,
        Command::Search { query, limit, domains, projects, as_of } => {
            let request = ContextPackRequest {
                query: query.join(" "),
                domains,
                projects,
                max_items: Some(limit),
                as_of: as_of.unwrap_or_default(),
                ..Default::default()
            };
            return format.print(&client.context_pack(request).await?, |pack| {
                show::list(&pack.relevant_memories, None)
            });
        }
        Command::Show { id, as_of } => {
            let request = AuditMemoryRequest {
                identity: None,
                memory_id: id,
                as_of: as_of.unwrap_or_default(),
            };
            return format.print(&client.audit_memory(request).await?, show::audit);
        }
        Command::Add { text, title, project, all_projects } => {
            let here = workspace::project(&std::env::current_dir()?).filter(|_| !all_projects);
            let project_scope = Vec::from_iter(project.or(here.map(String::from)));
            let request = CommitMemoryRequest {
                identity: Some(Identity { project_scope, ..Default::default() }),
                canonical_text: text,
                title: title.unwrap_or_default(),
                ..Default::default()
            };
            client.commit_memory(request).await?
        }
        Command::Review { answer: Some(answer), .. } => review(&client, answer).await?,
        Command::Confirm(accept) => review(&client, Review::Accept(accept)).await?,
        Command::Correct { edit: Edit { target, text, title }, expected_revision } => {
            let title = title.unwrap_or_default();
            let reason = target.reason.unwrap_or_default();
            client
                .correct_memory(CorrectMemoryRequest {
                    memory_id: target.id,
                    title,
                    canonical_text: text,
                    reason,
                    expected_revision,
                    ..Default::default()
                })
                .await?
        }
        Command::Undo { id, to_revision, expected_revision, reason } => {
            client
                .undo_memory(UndoMemoryRequest {
                    memory_id: id.unwrap_or_default(),
                    reason: reason.unwrap_or_default(),
                    to_revision,
                    expected_revision,
                    ..Default::default()
                })
                .await?
        }
        Command::Forget(Target { id, reason }) => {
            client
                .forget_memory(ForgetMemoryRequest {
                    memory_id: id,
                    reason: reason.unwrap_or_default(),
                    ..Default::default()
                })
                .await?
        }
    };
    format.print(&decision, show::decision)?;
    if let Some(id) = decision.confirmation_id.as_ref().or(decision.proposal_id.as_ref())
        && format == Format::Table
    {
        let waiting =
            client.audit_memory(AuditMemoryRequest { memory_id: id.clone(), ..Default::default() });
        show::waiting(&waiting.await?.memory.unwrap_or_default())?;
    }
    let was_refused = decision.status == "rejected" && decision.reasons != ["declined"];
    if was_refused { Err(Exit::FOUND_WRONG) } else { Ok(()) }
}

async fn review(client: &Client, answer: Review) -> Outcome<MemoryDecision> {
    let request = |action: &str, target: Target| ConfirmMemoryRequest {
        confirmation_id: target.id,
        action: action.into(),
        reason: target.reason.unwrap_or_default(),
        ..Default::default()
    };
    let request = match answer {
        Review::Accept(Accept { target, keep_both, digest }) => {
            let digest = digest.unwrap_or_default();
            ConfirmMemoryRequest { keep_both, digest, ..request("confirm", target) }
        }
        Review::Edit(Edit { target, text, title }) => ConfirmMemoryRequest {
            canonical_text: text,
            title: title.unwrap_or_default(),
            ..request("edit", target)
        },
        Review::Reject(target) => request("reject", target),
    };
    Ok(client.confirm_memory(request).await?)
}
