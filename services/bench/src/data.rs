//! Labelled sets, as JSON Lines.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;

#[derive(Deserialize)]
pub(crate) struct Query {
    pub(crate) query: String,
    pub(crate) relevant: Vec<String>,
    #[serde(default)]
    pub(crate) conversation: String,
}

pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<Vec<T>> {
    let rows = fs::read_to_string(path).map_err(Into::into).and_then(|text| parse(&text));
    rows.with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn parse<T: DeserializeOwned>(text: &str) -> Result<Vec<T>> {
    ensure!(!text.is_empty(), "it has no rows");
    let row = |(line, number)| serde_json::from_str(line).with_context(|| format!("line {number}"));
    text.lines().zip(1..).map(row).collect()
}
