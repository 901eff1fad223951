//! The `snapshots` section: how much deedlog keeps of the files that agents change.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

const MB: f64 = 1_000_000.0;
/// A file is read whole into memory.
const MOST_FILE_MB: f64 = 1000.0;
const MOST_STORE_MB: f64 = 1_000_000.0;
/// With the wait for the ledger, a hook then still answers before its client gives up on it.
const MOST_SECONDS: f64 = 10.0;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Snapshots {
    /// Whether files are kept, for `diff` and `undo`.
    pub enabled: bool,
    /// A larger file is left out. At most 1,000.
    #[serde(deserialize_with = "file_size")]
    pub max_file_mb: f64,
    /// The store keeps within this by dropping the files of its oldest runs.
    #[serde(deserialize_with = "store_size")]
    pub max_store_mb: f64,
    /// What one snapshot has not reached in this time is left out. At most 10.
    #[serde(deserialize_with = "seconds")]
    pub max_seconds: f64,
}

impl Default for Snapshots {
    fn default() -> Self {
        Self { enabled: true, max_file_mb: 100.0, max_store_mb: 2000.0, max_seconds: MOST_SECONDS }
    }
}

impl Snapshots {
    pub fn max_file_bytes(&self) -> u64 {
        (self.max_file_mb * MB) as u64
    }

    pub fn max_store_bytes(&self) -> u64 {
        (self.max_store_mb * MB) as u64
    }

    pub fn max_time(&self) -> Duration {
        Duration::from_secs_f64(self.max_seconds)
    }
}

fn file_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    positive(deserializer, MOST_FILE_MB)
}

fn store_size<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    positive(deserializer, MOST_STORE_MB)
}

fn seconds<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    positive(deserializer, MOST_SECONDS)
}

fn positive<'de, D: Deserializer<'de>>(deserializer: D, most: f64) -> Result<f64, D::Error> {
    let number = Some(f64::deserialize(deserializer)?).filter(|it| *it > 0.0 && *it <= most);
    number.ok_or_else(|| serde::de::Error::custom(format!("must be above 0, and at most {most}")))
}
