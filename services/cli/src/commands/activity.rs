//! `activity`: what agents did.

use std::path::PathBuf;

use deedlog_client::proto::*;
use deedlog_client::{Client, Code};
use futures::StreamExt;

use super::run_name;
use crate::context::Context;
use crate::exit::Outcome;
use crate::output::{self, Format, cell};

const COLUMNS: [&str; 8] = ["ID", "TIME", "TYPE", "SERVER", "TOOL", "INTENT", "STATUS", "WHAT"];
const WIDE_COLUMNS: [&str; 6] = ["AGENT", "RUN", "MS", "CODE", "REASON", "SOURCE"];

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List calls, newest first
    List {
        #[command(flatten)]
        filter: Filter,
        /// Add the agent, run, duration, refusal code, reason and source
        #[arg(long)]
        wide: bool,
        /// Rows in a page, at most 1000
        #[arg(long, default_value_t = 50)]
        limit: u32,
        /// Rows to skip
        #[arg(long, default_value_t = 0)]
        offset: u32,
        /// Go on from an earlier page
        #[arg(long)]
        cursor: Option<String>,
    },
    /// Show one call, with its arguments and response
    Show { id: String },
    /// Print each call as it begins and ends
    Watch {
        #[command(flatten)]
        filter: Filter,
    },
    /// Print every matching call, with no cap on rows
    Export {
        #[command(flatten)]
        filter: Filter,
        /// json (one object a line), csv or ocsf
        #[arg(long, default_value = "json")]
        format: deedlog_audit::exchange::Format,
    },
    /// Count calls by status, class, server, tool and agent
    Summary {
        #[command(flatten)]
        filter: Filter,
    },
}

#[derive(clap::Args)]
pub(crate) struct Filter {
    /// tool_call, internal_tool_call or memory
    #[arg(long)]
    r#type: Option<String>,
    /// read, write or destructive: the declared operation, or the tool's class
    #[arg(long, value_name = "CLASS")]
    intent_type: Option<String>,
    /// running, held, success, error, blocked, timeout, cancelled or unknown
    #[arg(long)]
    status: Option<String>,
    #[arg(long)]
    server: Option<String>,
    #[arg(long)]
    tool: Option<String>,
    #[arg(long)]
    agent: Option<String>,
    #[arg(long, value_name = "ID", help = run_name::HELP)]
    run: Option<String>,
    /// Only calls that name or changed this file, or one in this folder
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
    /// hook, gateway (after a hook), transcript or otlp
    #[arg(long)]
    source: Option<String>,
    /// Text in the arguments or the reason
    #[arg(long, value_name = "TEXT")]
    grep: Option<String>,
    /// RFC 3339, a date, or an age such as 2h
    #[arg(long, value_name = "TIME")]
    start_time: Option<String>,
    #[arg(long, value_name = "TIME")]
    end_time: Option<String>,
}

impl Filter {
    async fn message(self, node: &Client) -> Outcome<Option<ActivityFilter>> {
        // A name that means nothing here, as that of a deleted file, may stand in any folder.
        let is_here =
            |path: &PathBuf| path.exists() || path.starts_with(".") || path.starts_with("..");
        let file =
            self.file.map(|path| if is_here(&path) { std::path::absolute(path) } else { Ok(path) });
        Ok(Some(ActivityFilter {
            file: file.transpose()?.unwrap_or_default().display().to_string(),
            source: self.source.unwrap_or_default(),
            r#type: self.r#type.unwrap_or_default(),
            intent_type: self.intent_type.unwrap_or_default(),
            status: self.status.unwrap_or_default(),
            server: self.server.unwrap_or_default(),
            tool: self.tool.unwrap_or_default(),
            agent: self.agent.unwrap_or_default(),
            run_id: run_name::resolve_option(node, self.run).await?,
            grep: self.grep.unwrap_or_default(),
            start_time: self.start_time.unwrap_or_default(),
            end_time: self.end_time.unwrap_or_default(),
        }))
    }
}

pub(crate) async fn run(command: Command, context: &Context) -> Outcome {
    let client = context.client()?;
    let format = context.format;
    match command {
        Command::List { filter, wide, limit, offset, cursor } => {
            let request = ListActivityRequest {
                filter: filter.message(&client).await?,
                limit: Some(limit),
                offset,
                cursor: cursor.unwrap_or_default(),
            };
            format.print(&client.list_activity(request).await?, |page| list(page, wide))
        }
        Command::Show { id } => {
            format.print(&client.get_activity(GetActivityRequest { id }).await?, show)
        }
        Command::Summary { filter } => format.print(
            &client
                .summarize_activity(SummarizeActivityRequest {
                    filter: filter.message(&client).await?,
                })
                .await?,
            summary,
        ),
        Command::Export { filter, format } => {
            let mut rows = client
                .export_activity(ExportActivityRequest { filter: filter.message(&client).await? })
                .await?;
            let mut out = std::io::BufWriter::new(std::io::stdout());
            format.write_header(&mut out)?;
            while let Some(row) = rows.next().await {
                format.write_row(&mut out, &row?)?;
            }
            Ok(std::io::Write::flush(&mut out)?)
        }
        Command::Watch { filter } => watch(context, filter.message(&client).await?).await,
    }
}

fn columns(row: &ActivityRow, wide: bool) -> Vec<String> {
    let intent = row.intent.clone().unwrap_or_default();
    // A call that declared nothing shows its tool's class, in brackets.
    let declared =
        intent.operation_type.clone().or_else(|| Some(format!("({})", row.class.as_ref()?)));
    let time = output::short_time(&row.timestamp);
    let server = cell(row.server_name(), 32);
    let tool = cell(row.tool_name(), 48);
    let mut columns = vec![
        row.id.clone(),
        time,
        row.r#type.clone(),
        server,
        tool,
        declared.unwrap_or_default(),
        row.status.clone(),
        cell(row.summary(), 80),
    ];
    if wide {
        let duration = row.duration_ms.map(|ms| ms.to_string()).unwrap_or_default();
        columns.extend([
            agent_and_recorder(row),
            row.run_id().into(),
            duration,
            row.code().into(),
            cell(intent.reason(), 80),
            row.source().into(),
        ]);
    }
    columns
}

/// A row that somebody else recorded is only their claim about the agent.
fn agent_and_recorder(row: &ActivityRow) -> String {
    if row.recorded_by == row.principal {
        return row.agent.clone();
    }
    format!("{} (by {})", row.agent, row.recorded_by)
}

fn list(page: &ListActivityResponse, wide: bool) -> Outcome {
    let header = [&COLUMNS[..], if wide { &WIDE_COLUMNS[..] } else { &[] }].concat();
    output::table(&header, page.activities.iter().map(|row| columns(row, wide)))?;
    match &page.next_cursor {
        Some(cursor) => output::note(format!(
            "{} of {}. For the next page: --cursor {cursor}",
            page.activities.len(),
            page.total
        )),
        None if page.total == 0 => output::note("No activity matches."),
        None => {}
    }
    Ok(())
}

fn show(row: &ActivityRow) -> Outcome {
    let intent = row.intent.clone().unwrap_or_default();
    let flag = |set: bool, text: &str| if set { text.to_owned() } else { String::new() };
    output::fields([
        ("id", row.id.clone()),
        ("time", row.timestamp.clone()),
        ("entries", format!("{} to {}", row.seq, row.updated_seq)),
        ("type", row.r#type.clone()),
        ("server", row.server_name().into()),
        ("tool", row.tool_name().into()),
        ("class", row.class().into()),
        ("intent", intent.operation_type().into()),
        ("sensitivity", intent.data_sensitivity().into()),
        ("reason", intent.reason().into()),
        ("status", row.status.clone()),
        ("code", row.code().into()),
        ("rules", row.rules.join(", ")),
        ("policy", row.policy.map(|version| format!("version {version}")).unwrap_or_default()),
        ("warning", row.warning().into()),
        ("message", row.message().into()),
        ("duration", row.duration_ms.map(|ms| format!("{ms} ms")).unwrap_or_default()),
        ("agent", row.agent.clone()),
        ("recorded by", row.recorded_by.clone()),
        ("run", row.run_id().into()),
        ("traceparent", row.traceparent().into()),
        ("client", row.client().into()),
        ("subagent", row.subagent().into()),
        ("folder", row.folder().into()),
        ("source", row.source().into()),
        ("origin", flag(row.imported, "imported")),
        ("secrets", flag(row.has_secret, "masked")),
        ("content", flag(row.erased, "erased")),
    ])?;
    for (name, json) in [
        ("arguments", &row.arguments_json),
        ("response", &row.response_json),
        ("details", &row.details_json),
    ] {
        if let Some(value) =
            json.as_ref().and_then(|json| serde_json::from_str::<serde_json::Value>(json).ok())
        {
            output::line(format!("\n{name}:\n{value:#}"))?;
        }
    }
    Ok(())
}

fn summary(summary: &SummarizeActivityResponse) -> Outcome {
    let counts = |counts: &[Count]| {
        counts
            .iter()
            .map(|count| format!("{} {}", count.name, count.count))
            .collect::<Vec<_>>()
            .join(", ")
    };
    output::fields([
        ("total", summary.total.to_string()),
        ("status", counts(&summary.by_status)),
        ("type", counts(&summary.by_type)),
        ("class", counts(&summary.by_class)),
        ("servers", counts(&summary.top_servers)),
        ("tools", counts(&summary.top_tools)),
        ("agents", counts(&summary.top_agents)),
    ])
}

/// Goes on across a restart of the node, from the entry after the last one shown.
async fn watch(context: &Context, filter: Option<ActivityFilter>) -> Outcome {
    let client = context.client()?;
    let mut next = client.status(StatusRequest {}).await?.size + 1;
    let print = |columns: &[String]| {
        let padded = columns
            .iter()
            .zip([26, 20, 18, 12, 24, 13, 9, 0])
            .map(|(text, width)| format!("{text:width$}"));
        output::line(padded.collect::<Vec<_>>().join("  ").trim_end())
    };
    if context.format == Format::Table {
        print(&COLUMNS.map(String::from))?;
    }
    loop {
        let mut rows = client
            .watch_activity(WatchActivityRequest { filter: filter.clone(), from_seq: Some(next) })
            .await?;
        while let Some(row) = rows.next().await {
            match row {
                Ok(row) => {
                    if context.format == Format::Json {
                        output::json_line(&row)?
                    } else {
                        print(&columns(&row, false))?
                    }
                    next = row.updated_seq + 1;
                }
                Err(error) if error.code == Code::Unavailable => break,
                Err(error) => return Err(error.into()),
            }
        }
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    }
}
