//! `import`, and its reading of an activity export. The whole file is checked before any of it is added.

use std::fs::File;
use std::io::{self, Seek};
use std::path::{Path, PathBuf};

use deedlog_audit::exchange::{import_batches, read_export};
use deedlog_events::origin::Client;
use deedlog_hook::transcripts;
use serde_json::json;

use super::import_transcripts;
use super::init_agents::client_among;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// An export of deedlog's or MCPProxy's, as JSON or CSV. With --client, a transcript or a folder of them [default: the client's own]
    #[arg(required_unless_present = "client")]
    path: Option<PathBuf>,
    /// Read this coding agent's transcripts
    #[arg(long, value_name = "NAME", value_parser = client_among(&transcripts::CLIENTS))]
    client: Option<Client>,
}

pub(crate) async fn run(args: Args, context: &Context) -> Outcome {
    match args.client {
        Some(client) => import_transcripts::run(client, args.path, context).await,
        None => import_export(&args.path.unwrap_or_default(), context).await,
    }
}

async fn import_export(path: &Path, context: &Context) -> Outcome {
    // A copy, so that what is added is what was checked, from a pipe too.
    let mut copy = tempfile::tempfile()?;
    File::open(path)
        .and_then(|mut file| io::copy(&mut file, &mut copy))
        .map_err(Exit::file(path))?;
    let bad = |bad| Exit::refused(format!("{}: {bad}. Nothing was imported", path.display()));
    copy.rewind()?;
    read_export(&copy).try_for_each(|row| row.map(drop).map_err(bad))?;

    copy.rewind()?;
    let client = context.client()?;
    let mut imported = 0;
    let mut duplicates = 0;
    for batch in import_batches(&copy) {
        let added = client.import_activity(batch.map_err(bad)?).await?;
        imported += added.imported;
        duplicates += added.duplicates;
    }
    let counts = json!({ "imported": imported, "duplicates": duplicates });
    context.format.print(&counts, |_| {
        output::line(format!("imported {imported} rows; {duplicates} were there already"))
    })
}
