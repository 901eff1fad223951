//! `import`: another gateway's activity export. The whole file is checked before any of it is added.

use std::fs::File;
use std::io::{self, Seek};
use std::path::PathBuf;

use deedlog_audit::exchange::{import_batches, read_mcpproxy};
use serde_json::json;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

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
