//! `runs`: what each run did, and how far it is undone.

use deedlog_client::proto::*;

use crate::context::Context;
use crate::exit::Outcome;
use crate::output::{self, short_time};

const COLUMNS: [&str; 9] =
    ["RUN", "AGENT", "STARTED", "LAST", "CALLS", "CHANGING", "REFUSED", "MEMORY", "UNDO"];

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List runs, the most recently active first
    List {
        #[arg(long)]
        agent: Option<String>,
        /// Only runs that were active since: RFC 3339, a date, or an age such as 2h
        #[arg(long, value_name = "TIME")]
        since: Option<String>,
        #[command(flatten)]
        page: Page,
    },
    /// Show one run, with its timeline, newest first
    Show {
        id: String,
        #[command(flatten)]
        page: Page,
    },
}

#[derive(clap::Args)]
pub(crate) struct Page {
    /// Rows in a page, at most 1000
    #[arg(long, default_value_t = 50)]
    limit: u32,
    /// Go on from an earlier page
    #[arg(long)]
    cursor: Option<String>,
}

pub(crate) async fn run(command: Command, context: &Context) -> Outcome {
    let client = context.client()?;
    match command {
        Command::List { agent, since, page } => {
            let request = ListRunsRequest {
                agent: agent.unwrap_or_default(),
                since: since.unwrap_or_default(),
                limit: Some(page.limit),
                cursor: page.cursor.unwrap_or_default(),
            };
            context.format.print(&client.list_runs(request).await?, |page| {
                if page.runs.is_empty() {
                    return output::line("There are no such runs.");
                }
                output::table(&COLUMNS, page.runs.iter().map(cells))?;
                note_more(&page.next_cursor)
            })
        }
        Command::Show { id, page } => {
            let limit = Some(page.limit);
            let cursor = page.cursor.unwrap_or_default();
            context.format.print(&client.get_run(GetRunRequest { id, limit, cursor }).await?, show)
        }
    }
}

fn cells(run: &Run) -> [String; 9] {
    [
        run.id.clone(),
        run.agent.clone(),
        short_time(&run.started_at),
        short_time(&run.updated_at),
        run.calls.to_string(),
        run.changing_calls.to_string(),
        run.refused_calls.to_string(),
        run.memory_changes.to_string(),
        run.undo_state.clone(),
    ]
}

fn show(shown: &GetRunResponse) -> Outcome {
    output::table(&COLUMNS, shown.run.iter().map(cells))?;
    output::line("")?;
    let rows = shown.timeline.iter().map(|row| {
        [
            row.id.clone(),
            short_time(&row.timestamp),
            row.agent.clone(),
            format!("{}:{}", row.server_name(), row.tool_name()),
            row.class().to_owned(),
            row.status.clone(),
            row.undoes().to_owned(),
        ]
    });
    output::table(&["ID", "TIME", "AGENT", "TOOL", "CLASS", "STATUS", "UNDOES"], rows)?;
    note_more(&shown.next_cursor)
}

fn note_more(cursor: &Option<String>) -> Outcome {
    if let Some(cursor) = cursor {
        output::note(format!("There are more: add --cursor {cursor}"));
    }
    Ok(())
}
