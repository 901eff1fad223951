//! How the benchmarks are run.

use std::cell::RefCell;
use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::plot;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Multiplies the sizes of ledgers and memories, and the number of timed requests (0.001 to 10)
    #[arg(long, default_value_t = 1.0, value_parser = parse_scale)]
    pub(crate) scale: f64,
    /// Measure deedlog without its peers
    #[arg(long)]
    pub(crate) alone: bool,
    /// Draw the comparison with the peers, as SVG
    #[arg(long, value_name = "FILE", conflicts_with = "alone")]
    pub(crate) plot: Option<PathBuf>,
    /// What the suites leave for the plot.
    #[arg(skip)]
    pub(crate) panels: RefCell<Vec<plot::Panel>>,
    /// The folder that holds tool-search/ and memory-search/; recall is not measured without it
    #[arg(long, value_name = "DIR")]
    pub(crate) data_sets: Option<PathBuf>,
    /// The model for search by meaning
    #[arg(long, value_name = "NAME", default_value = deedlog_config::Search::USUAL_MODEL)]
    pub(crate) model: String,
    /// Keep the memories of `meaning` in this folder, so that a later run need not embed them again
    #[arg(long, value_name = "DIR")]
    pub(crate) keep: Option<PathBuf>,
    /// List the rows of the development sets that the detectors get wrong
    #[arg(long)]
    pub(crate) misses: bool,
    /// Be an MCP server on stdio, with the tools in this JSON file
    #[arg(long, hide = true, value_name = "FILE")]
    pub(crate) upstream: Option<PathBuf>,
}

impl Options {
    pub(crate) fn scaled(&self, count: usize) -> usize {
        (count as f64 * self.scale).ceil() as usize
    }
}

fn parse_scale(text: &str) -> Result<f64> {
    let scale = text.parse()?;
    ensure!((0.001..=10.0).contains(&scale), "it must be from 0.001 to 10");
    Ok(scale)
}
