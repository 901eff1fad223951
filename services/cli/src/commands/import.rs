//! `import`: another gateway's activity export. The whole file is checked before any of it is added.

use std::fs::File;
use std::io::{self, Seek};
use std::path::PathBuf;

use deedlog_client::proto::{ActivityRow, ImportActivityRequest, Intent};
use deedlog_events::time;
use deedlog_exchange::{Activity, read_mcpproxy};
use prost::Message;
use serde_json::json;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

const BATCH_ROWS: usize = 2000;
const BATCH_BYTES: usize = 4 * 1024 * 1024;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An MCPProxy export, as JSON Lines or CSV
    file: PathBuf,
}

pub(crate) async fn run(args: Args, context: &Context) -> Outcome {
    // A copy, so that what is added is what was checked, from a pipe too.
    let mut copy = tempfile::tempfile()?;
    File::open(&args.file)
        .and_then(|mut file| io::copy(&mut file, &mut copy))
        .map_err(Exit::file(&args.file))?;
    let bad = |bad| Exit::refused(format!("{}: {bad}. Nothing was imported", args.file.display()));
    copy.rewind()?;
    read_mcpproxy(&copy).try_for_each(|row| row.map(drop).map_err(bad))?;

    copy.rewind()?;
    let (client, mut rows) = (context.client()?, read_mcpproxy(&copy).peekable());
    let (mut imported, mut duplicates) = (0, 0);
    while rows.peek().is_some() {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < BATCH_ROWS
            && bytes < BATCH_BYTES
            && let Some(row) = rows.next()
        {
            let row = message(row.map_err(bad)?);
            bytes += row.encoded_len();
            batch.push(row);
        }
        let added = client.import_activity(ImportActivityRequest { rows: batch }).await?;
        (imported, duplicates) = (imported + added.imported, duplicates + added.duplicates);
    }
    let counts = json!({ "imported": imported, "duplicates": duplicates });
    context.format.print(&counts, |_| {
        output::line(format!("imported {imported} rows; {duplicates} were there already"))
    })
}

fn message(row: Activity) -> ActivityRow {
    ActivityRow {
        id: row.id.into(),
        timestamp: time::format(row.occurred_us),
        r#type: row.source_type,
        status: row.status.to_string(),
        server_name: row.server,
        tool_name: row.tool,
        agent: row.agent.unwrap_or_default(),
        run_id: row.run_id.map(String::from),
        intent: Some(Intent {
            operation_type: row.operation.map(|operation| operation.to_string()),
            data_sensitivity: row.sensitivity.map(|sensitivity| sensitivity.to_string()),
            reason: row.reason,
        }),
        duration_ms: row.duration_ms,
        has_secret: row.has_secret,
        message: row.error,
        arguments_json: row.arguments.map(|json| json.get().to_owned()),
        response_json: row.response.map(|json| json.get().to_owned()),
        ..ActivityRow::default()
    }
}
