//! `deedlog verify` on the files of a stopped node, and the least that any check of them must do.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::measure::{Resident, per_second};
use crate::options::Options;
use crate::peers::rocks;
use crate::report;
use crate::scratch::Scratch;

pub(super) async fn run(scratch: &Scratch, entries: usize, options: &Options) -> Result<()> {
    let ledger = scratch.file("data/ledger");
    read_into_cache(&ledger)?;
    let began = Instant::now();
    let mut command = scratch.deedlog(&["verify", "--output", "json"])?;
    let process = command.stdout(Stdio::piped()).spawn()?;
    let pid = process.id().context("verify did not start")?;
    let mut ending = Box::pin(process.wait_with_output());
    let mut resident = Resident::default();
    let output = loop {
        resident = Resident::of(pid).unwrap_or(resident);
        if let Ok(output) = tokio::time::timeout(Duration::from_millis(10), &mut ending).await {
            break output?;
        }
    };
    let rate = per_second(entries, began.elapsed());
    ensure!(output.status.success(), "verify failed: {}", scratch.log());
    let verdict: Value = serde_json::from_slice(&output.stdout)?;
    ensure!(verdict["entries"].as_u64() >= Some(entries as u64), "verify said {verdict}");
    let figure = format!("{rate:.0} entries/s, {:.0} MB at its peak", resident.peak);
    report::row("  verify, with content", figure);

    if !options.alone {
        read_into_cache(&ledger)?;
        let began = Instant::now();
        let bytes = rocks::scan(&ledger)? / entries;
        let rate = per_second(entries, began.elapsed());
        let figure = format!("{rate:.0} entries/s, of {bytes} bytes each");
        report::row("  a bare scan with hashing, on one core", figure);
    }
    Ok(())
}

/// Else whichever ran first would read the disk for the other.
fn read_into_cache(folder: &Path) -> Result<()> {
    for file in fs::read_dir(folder)? {
        io::copy(&mut File::open(file?.path())?, &mut io::sink())?;
    }
    Ok(())
}
