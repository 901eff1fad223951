//! Real source text: that of the crates which deedlog is built from.

use std::collections::HashSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use walkdir::WalkDir;

/// Larger ones are mostly generated, and would compress better than what people write.
const MAX_FILE_BYTES: usize = 100_000;
const EXTENSIONS: [&str; 6] = ["rs", "c", "cc", "h", "py", "md"];

/// Files, no two alike, until they have `most_bytes` or there are no more.
pub(crate) fn of_dependencies(most_bytes: usize) -> Result<Vec<String>> {
    let mut cargo = Command::new("cargo");
    cargo.args(["metadata", "--locked", "--format-version=1", "--filter-platform=host-tuple"]);
    let listed =
        cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().context("cannot run cargo")?;
    ensure!(listed.status.success(), "{}", String::from_utf8_lossy(&listed.stderr));
    let metadata: Value = serde_json::from_slice(&listed.stdout)?;

    let packages = metadata["packages"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|package| package["source"].is_string());
    let folders =
        packages.filter_map(|package| Path::new(package["manifest_path"].as_str()?).parent());
    let files = folders.flat_map(|folder| WalkDir::new(folder).sort_by_file_name()).flatten();
    let sources = files.filter(|file| {
        file.path().extension().is_some_and(|it| EXTENSIONS.iter().any(|known| it == *known))
    });
    let mut seen = HashSet::new();
    let mut bytes = 0;
    let texts = sources.filter_map(|file| fs::read_to_string(file.path()).ok());
    let texts = texts
        .filter(|text| text.len() <= MAX_FILE_BYTES && seen.insert(blake3::hash(text.as_bytes())));
    Ok(texts
        .take_while(|text| {
            bytes += text.len();
            bytes - text.len() < most_bytes
        })
        .collect())
}
