//! An auditor's checks of bundles, receipts and certificates, and their wording. `deedlog verify` and the
//! stand-alone `deedlog-verify` are both made of it, so it needs neither RocksDB nor tokio.

mod bundle;
pub mod certificate;
mod evidence;
mod files;
mod receipt;
mod tally;
pub mod terminal;
mod times;
pub mod token;
mod verdict;

use std::path::PathBuf;

pub use bundle::check_bundle;
pub use certificate::check_certificate;
pub use evidence::Evidence;
pub use files::{open_bundle, read_checkpoint};
pub use receipt::{NO_COMPLETENESS, check_receipt};
pub use tally::Tally;
pub use times::Times;
pub use verdict::{Problem, Verdict};

#[derive(clap::Args)]
pub struct Args {
    /// Check this receipt alone
    #[arg(long, value_name = "FILE", conflicts_with_all = ["bundle", "checkpoint", "timestamp_ca", "max_skew"])]
    pub receipt: Option<PathBuf>,
    /// Check this certificate of erasure alone
    #[arg(long, value_name = "FILE", conflicts_with_all = ["receipt", "bundle", "checkpoint", "timestamp_ca", "max_skew"])]
    pub certificate: Option<PathBuf>,
    #[command(flatten)]
    pub evidence: Evidence,
}
