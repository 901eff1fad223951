//! Measures the `deedlog` binary that lies beside this one. docs/performance.md gives the method.

mod data;
mod load;
mod mcp;
mod measure;
mod peers;
mod plot;
mod prose;
mod report;
mod scratch;
mod suites;
mod tool_calls;
mod upstream;

use std::cell::RefCell;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::{Parser, ValueEnum};
use tokio::signal::ctrl_c;
use tokio::signal::unix::{SignalKind, signal};

use crate::suites::Suite;

/// Measures deedlog on scratch directories under TMPDIR, and prints a table.
#[derive(Parser)]
struct Options {
    /// The benchmarks to run [default: all but meaning]
    suites: Vec<Suite>,
    /// Multiplies the sizes of ledgers and memories, and the number of timed requests (0.001 to 10)
    #[arg(long, default_value_t = 1.0, value_parser = parse_scale)]
    scale: f64,
    /// Measure deedlog without its peers
    #[arg(long)]
    alone: bool,
    /// Draw the comparison with the peers, as SVG
    #[arg(long, value_name = "FILE", conflicts_with = "alone")]
    plot: Option<PathBuf>,
    /// What the suites leave for the plot.
    #[arg(skip)]
    panels: RefCell<Vec<plot::Panel>>,
    /// The folder that holds tool-search/ and memory-search/; recall is not measured without it
    #[arg(long, value_name = "DIR")]
    data_sets: Option<PathBuf>,
    /// The model for search by meaning
    #[arg(long, value_name = "NAME", default_value = deedlog_config::Search::USUAL_MODEL)]
    model: String,
    /// Keep the memories of `meaning` in this folder, so that a later run need not embed them again
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
    /// List the rows of the development sets that the detectors get wrong
    #[arg(long)]
    misses: bool,
    /// Be an MCP server on stdio, with the tools in this JSON file
    #[arg(long, hide = true, value_name = "FILE")]
    upstream: Option<PathBuf>,
}

impl Options {
    fn scaled(&self, count: usize) -> usize {
        (count as f64 * self.scale).ceil() as usize
    }
}

fn parse_scale(text: &str) -> Result<f64> {
    let scale = text.parse()?;
    ensure!((0.001..=10.0).contains(&scale), "it must be from 0.001 to 10");
    Ok(scale)
}

fn main() -> Result<()> {
    let options = Options::parse();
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
            outcome = run(&options) => outcome,
            _ = ctrl_c() => bail!("interrupted"),
            _ = terminate.recv() => bail!("terminated"),
        }
    })
}

async fn run(options: &Options) -> Result<()> {
    let usual = Suite::value_variants().iter().filter(|suite| !matches!(suite, Suite::Meaning));
    let suites: Vec<&Suite> =
        if options.suites.is_empty() { usual.collect() } else { options.suites.iter().collect() };
    for suite in suites {
        report::heading(suite);
        suite.run(options).await.with_context(|| format!("{suite} failed"))?;
    }
    let Some(file) = &options.plot else { return Ok(()) };
    plot::write(file, &options.panels.borrow())
        .with_context(|| format!("cannot plot to {}", file.display()))
}
