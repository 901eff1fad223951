//! `runs`: what each run did, and how far it is undone.

use deedlog_client::proto::*;

use super::run_name;
use crate::context::Context;
use crate::exit::Outcome;
use crate::output::{self, Format, cell, short_time};

const STORY_ROWS: u32 = 1000;

const COLUMNS: [&str; 12] = [
    "RUN",
    "AGENT",
    "STARTED",
    "LAST",
    "CALLS",
    "CHANGING",
    "REFUSED",
    "MEMORY",
    "UNDO",
    "TURNS",
    "FOLDER",
    "FIRST PROMPT",
];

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
    /// Show one run, as a story: each prompt, and the calls that followed
    Show {
        #[arg(help = run_name::HELP)]
        id: String,
        #[command(flatten)]
        page: Page,
    },
}

#[derive(clap::Args)]
pub(crate) struct Page {
    /// Rows in a page, at most 1000 [default: 50, or for a story 1000]
    #[arg(long)]
    limit: Option<u32>,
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
                limit: page.limit,
                cursor: page.cursor.unwrap_or_default(),
                ..ListRunsRequest::default()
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
            let id = run_name::resolve(&client, id).await?;
            let limit = page.limit.or((context.format == Format::Table).then_some(STORY_ROWS));
            let cursor = page.cursor.unwrap_or_default();
            context.format.print(
                &client.get_run(GetRunRequest { id, limit, cursor, from_turn: None }).await?,
                show,
            )
        }
    }
}

fn cells(run: &Run) -> [String; 12] {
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
        run.turns.to_string(),
        run.folder().to_owned(),
        cell(run.first_prompt(), 60),
    ]
}

/// Each prompt, and then the calls that followed it.
fn show(shown: &GetRunResponse) -> Outcome {
    let Some(run) = &shown.run else { return Ok(()) };
    let counts = format!(
        "{}, of which {} changing; {} refused",
        run.calls, run.changing_calls, run.refused_calls
    );
    output::fields([
        ("run", run.id.clone()),
        ("agent", run.agent.clone()),
        ("folder", run.folder().to_owned()),
        ("time", format!("{} to {}", short_time(&run.started_at), short_time(&run.updated_at))),
        ("calls", counts),
        ("memory changes", run.memory_changes.to_string()),
        ("undo", run.undo_state.clone()),
    ])?;
    let mut rows: Vec<&ActivityRow> = shown.timeline.iter().rev().collect();
    let mut calls_until = |turn: u32| {
        let count = rows.partition_point(|row| row.turn() < turn);
        if count == 0 {
            return Ok(());
        }
        output::line("")?;
        output::table(&[], rows.drain(..count).map(call_cells))
    };
    for turn in &shown.turns {
        calls_until(turn.number)?;
        output::line(format!("\nTurn {}, at {}", turn.number, short_time(&turn.started_at)))?;
        let prompt = turn.prompt.as_deref().unwrap_or("(its prompt is not on record)");
        prompt.lines().try_for_each(|line| output::line(format!("> {line}")))?;
    }
    calls_until(u32::MAX)?;
    note_more(&shown.next_cursor)
}

fn call_cells(row: &ActivityRow) -> [String; 6] {
    let is_own = row.client.is_some() && row.client == row.server_name;
    let tool = if is_own {
        row.tool_name().to_owned()
    } else {
        format!("{}:{}", row.server_name(), row.tool_name())
    };
    let subagent = row.subagent.as_ref().map(|name| format!("[{name}]"));
    let undoes = row.undoes.as_ref().map(|id| format!("(undoes {id})"));
    let has_failed = row.status != "success";
    let why = row.message().lines().next().or(row.code.as_deref()).filter(|_| has_failed);
    let what = [
        subagent,
        row.summary.as_ref().map(|it| cell(it, 100)),
        undoes,
        why.map(|why| format!("({})", cell(why, 60))),
    ];
    let what: Vec<String> = what.into_iter().flatten().collect();
    [
        row.id.clone(),
        short_time(&row.timestamp),
        tool,
        row.class().to_owned(),
        row.status.clone(),
        what.join(" "),
    ]
}

fn note_more(cursor: &Option<String>) -> Outcome {
    if let Some(cursor) = cursor {
        output::note(format!("There are more: add --cursor {cursor}"));
    }
    Ok(())
}
