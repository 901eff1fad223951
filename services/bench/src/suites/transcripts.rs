//! `import --client claude`, on transcripts whose results are this project's own source files.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::hooks::first_hooks;
use crate::measure::{Resident, sampling};
use crate::options::Options;
use crate::report;
use crate::scratch::Scratch;

const CALLS_IN_A_SESSION: usize = 200;

pub(super) async fn run(options: &Options) -> Result<()> {
    let scratch = Scratch::new()?;
    scratch.configure([])?;
    let folder = scratch.file("transcripts");
    let (bytes, calls) = write_transcripts(&folder, options.scaled(1_000_000_000))?;
    let node = scratch.serve().await?;
    for (what, new) in [("import", calls), ("the same again", 0)] {
        let mut import = node.scratch.deedlog(&["import", "--client", "claude", "-o", "json"])?;
        let began = Instant::now();
        let import = import.arg(&folder).stdout(Stdio::piped()).spawn()?;
        let pid = import.id().context("the import has ended")?;
        let done = async { Ok(import.wait_with_output().await?) };
        let (done, peaks) =
            sampling(done, async || Ok(Resident::of(pid).unwrap_or_default().peak)).await?;
        let seconds = began.elapsed().as_secs_f64();
        let counts: Value =
            serde_json::from_slice(&done.stdout).with_context(|| node.scratch.log())?;
        ensure!(counts["imported"] == new, "of {calls} calls: {counts}");
        let peak = peaks.into_iter().fold(0.0, f64::max);
        report::row(
            format!("{what}: {} MB, {calls} calls", bytes / 1_000_000),
            format!("{seconds:.1} s, in {peak:.0} MB"),
        );
        report::row("  the node", node.resident()?);
    }
    let scratch = node.stop().await?;
    let drop_views = || Ok(fs::remove_dir_all(scratch.file("data/projections"))?);
    first_hooks("a first hook, with every view to be rebuilt", &scratch, drop_views).await
}

/// Gives their size, and the number of their calls.
fn write_transcripts(folder: &Path, least_bytes: usize) -> Result<(usize, usize)> {
    let services = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let files = WalkDir::new(services)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|it| it.file_name() != "node_modules");
    let sources =
        files.flatten().filter(|file| file.path().extension().is_some_and(|it| it == "rs"));
    let sources: Vec<String> =
        sources.map(|file| fs::read_to_string(file.path())).collect::<Result<_, _>>()?;
    ensure!(!sources.is_empty(), "the project's source is not where it was built");
    fs::create_dir_all(folder)?;
    let mut bytes = 0;
    let mut calls = 0;
    while bytes < least_bytes {
        let session = format!("session-{calls}");
        let mut file = BufWriter::new(File::create(folder.join(format!("{session}.jsonl")))?);
        for number in calls..calls + CALLS_IN_A_SESSION {
            for mut record in records(number, &sources[number % sources.len()]) {
                record["sessionId"] = session.as_str().into();
                record["cwd"] = "/srv/app".into();
                record["timestamp"] = "2026-01-01T09:00:00Z".into();
                let line = format!("{record}\n");
                bytes += line.len();
                file.write_all(line.as_bytes())?;
            }
        }
        file.flush()?;
        calls += CALLS_IN_A_SESSION;
    }
    Ok((bytes, calls))
}

/// A call and its result, which Claude Code writes twice.
fn records(number: usize, text: &str) -> [Value; 2] {
    let id = format!("toolu_{number}");
    let call = json!({ "type": "tool_use", "id": id, "name": "Bash", "input": { "command": format!("cat src/{number}.rs | head -500") } });
    let result = json!({ "type": "tool_result", "tool_use_id": id, "content": text });
    [
        json!({ "type": "assistant", "message": { "content": [call] } }),
        json!({ "type": "user", "message": { "content": [result] }, "toolUseResult": { "stdout": text } }),
    ]
}
