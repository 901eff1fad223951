//! Where a model's files are: in a folder of the user's, or in Hugging Face's cache.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Error, Result, ensure};
use hf_hub::api::tokio::ApiBuilder;
use hf_hub::{Cache, CacheRepo};
use hub_reqwest::{Response, StatusCode};

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const WEIGHTS: &str = "model.safetensors";
/// A model may lack this one.
pub(crate) const POOLING: &str = "1_Pooling/config.json";

/// A mirror may first have to fetch the file itself.
const SILENCE: Duration = Duration::from_secs(300);

/// Downloads the model if need be. One that is in the cache is used without a request.
pub(crate) fn folder(name: &str) -> Result<PathBuf> {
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
        runtime.block_on(download(name, &cache.model(name.into())))?;
    }
    cached().context("it changed during the download")
}

fn lock(dir: &Path, name: &str) -> std::io::Result<File> {
    fs::create_dir_all(dir)?;
    let file = File::create(dir.join(format!("deedlog--{}.lock", name.replace('/', "--"))))?;
    file.lock().map(|()| file)
}

/// One HEAD and then plain GETs, as Hugging Face's Python client does. hf-hub's own download wants
/// the commit and the ETag on a ranged GET, which a mirror need not give.
async fn download(name: &str, cache: &CacheRepo) -> Result<()> {
    let api = ApiBuilder::from_env().build()?;
    let (client, repository) = (api.client(), api.model(name.into()));
    let head = async {
        patiently(client.head(repository.url(CONFIG)).send())
            .await?
            .error_for_status()
            .map_err(Error::from)
    };
    let head = head.await.context("cannot download it")?;
    let commit = head.headers().get("x-repo-commit").and_then(|commit| commit.to_str().ok());
    let commit = commit
        .filter(|commit| commit.len() >= 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .context("the hub names no commit for it")?;
    for file in [CONFIG, POOLING, TOKENIZER, WEIGHTS] {
        let fetch = async {
            let response = patiently(client.get(repository.url(file)).send()).await?;
            if file == POOLING && response.status() == StatusCode::NOT_FOUND {
                return Ok(());
            }
            save(response.error_for_status()?, &cache.pointer_path(commit).join(file)).await
        };
        fetch.await.with_context(|| format!("cannot download its {file}"))?;
    }
    Ok(cache.create_ref(commit)?)
}

async fn save(mut response: Response, path: &Path) -> Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    let draft = path.with_added_extension("part");
    let mut file = File::create(&draft)?;
    while let Some(chunk) = patiently(response.chunk()).await? {
        file.write_all(&chunk)?;
    }
    file.sync_all()?;
    Ok(fs::rename(draft, path)?)
}

async fn patiently<T>(step: impl Future<Output = hub_reqwest::Result<T>>) -> Result<T> {
    Ok(tokio::time::timeout(SILENCE, step).await.context("the hub has gone silent")??)
}
