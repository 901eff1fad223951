//! `activity`: what agents did.

use deedlog_client::Code;
use deedlog_client::proto::*;
use futures::StreamExt;

use super::filter::Filter;
use crate::context::Context;
use crate::exit::Outcome;
use crate::output::{self, Format, cell};

const COLUMNS: [&str; 8] = ["ID", "TIME", "TYPE", "SERVER", "TOOL", "INTENT", "STATUS", "WHAT"];
const WIDE_COLUMNS: [&str; 7] = ["AGENT", "RUN", "MS", "CODE", "REASON", "SOURCE", "APPROVER"];

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List calls, newest first
    List {
        /// Add the agent, run, duration, refusal code, reason, source and approver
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
        #[command(flatten)]
        filter: Filter,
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
        /// json (one object a line), csv or ocsf
        #[arg(long, default_value = "json")]
        format: deedlog_audit::exchange::Format,
        #[command(flatten)]
        filter: Filter,
    },
    /// Count calls by status, class, server, tool and agent
    Summary {
        #[command(flatten)]
        filter: Filter,
    },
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
            row.approved_by().into(),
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
        ("approved by", row.approved_by().into()),
        ("code", row.code().into()),
        ("rules", row.rules.join(", ")),
        ("policy", row.policy.map(|version| format!("version {version}")).unwrap_or_default()),
        ("warning", row.warning().into()),
        ("message", row.message().into()),
        ("duration", row.duration_ms.map(|ms| format!("{ms} ms")).unwrap_or_default()),
        ("agent", row.agent.clone()),
        ("recorded by", row.recorded_by.clone()),
        ("user", row.user().into()),
        ("project", row.project_id().into()),
        ("organization", row.organization_id().into()),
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
