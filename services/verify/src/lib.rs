//! An auditor's checks of bundles and receipts, and their wording. `deedlog verify` and the
//! stand-alone `deedlog-verify` are both made of it, so it needs neither RocksDB nor tokio.

mod bundle;
mod evidence;
mod files;
mod receipt;
mod tally;
pub mod terminal;
mod verdict;

use std::path::PathBuf;

pub use bundle::check_bundle;
pub use evidence::Evidence;
pub use files::{open_bundle, read_checkpoint};
pub use receipt::check_receipt;
pub use tally::Tally;
pub use verdict::{Problem, Verdict};

#[derive(clap::Args)]
pub struct Args {
    /// Check this receipt alone
    #[arg(long, value_name = "FILE", conflicts_with_all = ["bundle", "checkpoint"])]
    pub receipt: Option<PathBuf>,
    #[command(flatten)]
    pub evidence: Evidence,
}
