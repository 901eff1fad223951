//! Where a model's files are: in a folder of the user's, or in Hugging Face's cache.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hf_hub::Cache;
use hf_hub::api::tokio::{ApiBuilder, ApiError};

pub(super) const CONFIG: &str = "config.json";
pub(super) const TOKENIZER: &str = "tokenizer.json";
pub(super) const WEIGHTS: &str = "model.safetensors";
/// A model may lack this one.
pub(super) const POOLING: &str = "1_Pooling/config.json";

/// A download that is cut short goes on from where it was.
const DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// Downloads the model if need be. One that is in the cache is used without a request.
pub(super) fn folder(name: &str) -> Result<PathBuf> {
    if Path::new(name).is_absolute() {
        return Ok(name.into());
    }
    let is_word = |part: &str| {
        part.starts_with(|char: char| char.is_ascii_alphanumeric())
            && part.chars().all(|char| char.is_ascii_alphanumeric() || "-_.".contains(char))
    };
    ensure!(name.splitn(2, '/').all(is_word), "it is neither a folder nor of the form owner/name");
    let cache = Cache::from_env();
    let cached = || {
        let files = [CONFIG, TOKENIZER, WEIGHTS].map(|file| cache.model(name.into()).get(file));
        let [Some(config), Some(_), Some(_)] = files else { return None };
        config.parent().map(Path::to_owned)
    };
    if let Some(folder) = cached() {
        return Ok(folder);
    }
    // A node and its gateways start together. One downloads, and the others wait for it.
    let _turn = lock(&cache.path().join(".locks"), name)
        .with_context(|| format!("cannot write to {}", cache.path().display()))?;
    if cached().is_none() {
        tracing::info!("downloading {name} to {}", cache.path().display());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime
            .block_on(async { tokio::time::timeout(DOWNLOAD_TIMEOUT, download(name)).await })
            .context("the download takes too long")??;
    }
    cached().context("it changed during the download")
}

fn lock(dir: &Path, name: &str) -> std::io::Result<File> {
    fs::create_dir_all(dir)?;
    let file = File::create(dir.join(format!("deedlog--{}.lock", name.replace('/', "--"))))?;
    file.lock().map(|()| file)
}

async fn download(name: &str) -> Result<()> {
    let repository = ApiBuilder::from_env().with_progress(false).build()?.model(name.into());
    // The weights come last, so a cache that has them is complete.
    for file in [CONFIG, POOLING, TOKENIZER, WEIGHTS] {
        match repository.get(file).await {
            Err(ApiError::RequestError(error))
                if file == POOLING && error.status().is_some_and(|status| status == 404) => {}
            fetched => drop(fetched.with_context(|| format!("cannot download its {file}"))?),
        }
    }
    Ok(())
}
