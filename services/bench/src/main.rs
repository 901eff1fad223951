//! Measures the `deedlog` binary that lies beside this one. docs/performance.md gives the method.

mod data;
mod load;
mod mcp;
mod measure;
mod options;
mod peers;
mod plot;
mod prose;
mod report;
mod scratch;
mod sources;
mod suites;
mod tool_calls;
mod upstream;

use anyhow::{Context, Result, bail};
use clap::{Parser, ValueEnum};
use tokio::signal::ctrl_c;
use tokio::signal::unix::{SignalKind, signal};

use crate::options::Options;
use crate::suites::Suite;

/// Measures deedlog on scratch directories under TMPDIR, and prints a table.
#[derive(Parser)]
struct Cli {
    /// The benchmarks to run [default: all but meaning]
    suites: Vec<Suite>,
    #[command(flatten)]
    options: Options,
}

fn main() -> Result<()> {
    let Cli { suites, options } = Cli::parse();
    if let Some(tools) = &options.upstream {
        return upstream::serve(tools);
    }
    if cfg!(debug_assertions) {
        eprintln!("This is a debug build, so its times and sizes mean little.");
    }
    // One thread, so that the load takes as little as it can from what is measured.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let mut terminate = signal(SignalKind::terminate())?;
        // Dropping a suite ends its processes and removes its directories, which can hold gigabytes.
        tokio::select! {
            outcome = run(&suites, &options) => outcome,
            _ = ctrl_c() => bail!("interrupted"),
            _ = terminate.recv() => bail!("terminated"),
        }
    })
}

async fn run(named: &[Suite], options: &Options) -> Result<()> {
    let usual = Suite::value_variants().iter().filter(|suite| !matches!(suite, Suite::Meaning));
    let suites: Vec<&Suite> =
        if named.is_empty() { usual.collect() } else { named.iter().collect() };
    for suite in suites {
        report::heading(suite);
        suite.run(options).await.with_context(|| format!("{suite} failed"))?;
    }
    let Some(file) = &options.plot else { return Ok(()) };
    plot::write(file, &options.panels.borrow())
        .with_context(|| format!("cannot plot to {}", file.display()))
}
