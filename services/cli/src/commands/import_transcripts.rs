//! `import --client`: a coding agent's past, from its own transcripts.

use std::io;
use std::path::PathBuf;

use deedlog_client::proto::ImportSessionRequest;
use deedlog_config::Hooks;
use deedlog_events::origin::Client;
use deedlog_hook::transcripts::{self, Progress, Tally};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::json;
use tokio::sync::mpsc;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::{logs, output};

/// So many batches are read ahead of the node.
const READ_AHEAD: usize = 2;

pub(super) async fn run(client: Client, path: Option<PathBuf>, context: &Context) -> Outcome {
    let mut files = Vec::new();
    for place in path.map_or_else(|| transcripts::usual_folders(client), |path| vec![path]) {
        files.extend(transcripts::find(client, &place).map_err(Exit::file(&place))?);
    }
    let count = files.len();
    let hooks = context.config()?.settings.hooks;
    let node = match context.url {
        Some(_) => context.client()?,
        None => context.client()?.acting_for(&deedlog_hook::local_agent(client)),
    };
    let (batches, mut read) = mpsc::channel(READ_AHEAD);
    let reader = tokio::task::spawn_blocking(move || read_all(client, &files, &hooks, &batches));
    let mut imported = 0;
    let mut duplicates = 0;
    while let Some(batch) = read.recv().await {
        let added = node.import_session(batch).await?;
        imported += added.imported;
        duplicates += added.duplicates;
    }
    let (tally, failures) = reader.await.map_err(io::Error::from)?;
    failures.iter().for_each(|failure| logs::warning(failure));
    let Tally { known_records, unknown_records, unreadable_lines, left_out } = tally;
    if known_records == 0 && unknown_records + unreadable_lines > 0 {
        return Err(Exit::refused(format!(
            "this is no transcript of {}. Nothing was imported",
            client.title()
        )));
    }
    let counts = json!({
        "files": count, "imported": imported, "duplicates": duplicates, "left_out": left_out,
        "unknown_records": unknown_records, "unreadable_lines": unreadable_lines, "unreadable_files": failures.len(),
    });
    context.format.print(&counts, |_| {
        if count == 0 {
            return output::line(format!(
                "There are no transcripts of {} to import.",
                client.title()
            ));
        }
        output::line(format!(
            "imported {imported} rows from {count} transcripts; {duplicates} were there already"
        ))?;
        let passed_over = [
            (left_out, "calls are in folders that the config leaves out"),
            (unknown_records, "records are of unknown types, and were passed over"),
            (unreadable_lines, "lines are half written or no JSON, and were passed over"),
        ];
        passed_over
            .iter()
            .filter(|(count, _)| *count > 0)
            .try_for_each(|(count, what)| output::line(format!("{count} {what}")))
    })?;
    if failures.is_empty() { Ok(()) } else { Err(Exit::FOUND_WRONG) }
}

/// A file that cannot be read costs only itself. Gives why each such could not.
fn read_all(
    client: Client,
    files: &[(PathBuf, u64)],
    hooks: &Hooks,
    batches: &mpsc::Sender<ImportSessionRequest>,
) -> (Tally, Vec<String>) {
    let style = ProgressStyle::with_template("{wide_bar} {bytes}/{total_bytes}, {eta} left")
        .expect("a valid template");
    let bar = ProgressBar::new(files.iter().map(|(_, bytes)| bytes).sum())
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    let mut tally = Tally::default();
    let mut failures = Vec::new();
    for (path, _) in files.iter().take_while(|_| !batches.is_closed()) {
        let read = transcripts::read(client, path, hooks, &mut tally, |progress| {
            match progress {
                Progress::Read(bytes) => bar.inc(bytes),
                Progress::Batch(batch) => {
                    batches.blocking_send(batch).map_err(|_| io::ErrorKind::BrokenPipe)?
                }
            }
            Ok(())
        });
        failures.extend(read.err().map(|error| format!("{}: {error}", path.display())));
    }
    (tally, failures)
}
