//! Downloads a model from Hugging Face into its usual cache, which other programs share.

use std::env;
use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use reqwest::{Client, Method, Response, StatusCode};

use crate::files::{CONFIG, POOLING, TOKENIZER, WEIGHTS};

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
    let home = env::var_os("HF_HOME").map(PathBuf::from);
    let home = home.or_else(|| Some(env::home_dir()?.join(".cache/huggingface")));
    let model = Repository { name, home: home.context("there is no home folder; set HF_HOME")? };
    if let Some(folder) = model.cached() {
        return Ok(folder);
    }
    // A node and its gateways start together. One downloads, and the others wait for it.
    let cache = model.home.join("hub");
    let _lock = lock(&cache.join(".locks"), name)
        .with_context(|| format!("cannot write to {}", cache.display()))?;
    if model.cached().is_none() {
        tracing::info!("downloading {name} to {}", cache.display());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        runtime.block_on(model.download())?;
    }
    model.cached().context("it changed during the download")
}

fn lock(dir: &Path, name: &str) -> std::io::Result<File> {
    fs::create_dir_all(dir)?;
    let file = File::create(dir.join(format!("deedlog--{}.lock", name.replace('/', "--"))))?;
    file.lock().map(|()| file)
}

struct Repository<'a> {
    name: &'a str,
    home: PathBuf,
}

impl Repository<'_> {
    fn dir(&self) -> PathBuf {
        self.home.join("hub").join(format!("models--{}", self.name.replace('/', "--")))
    }

    fn cached(&self) -> Option<PathBuf> {
        let commit = fs::read_to_string(self.dir().join("refs/main")).ok()?;
        let folder = self.dir().join("snapshots").join(commit.trim());
        let is_whole = [CONFIG, TOKENIZER, WEIGHTS].iter().all(|file| folder.join(file).exists());
        is_whole.then_some(folder)
    }

    /// One HEAD and then plain GETs, as Hugging Face's Python client does.
    async fn download(&self) -> Result<()> {
        #[allow(deprecated, reason = "ring builds in seconds, and needs no cmake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let client = Client::builder().user_agent("deedlog").build()?;
        let commit = self.commit(&client).await?;
        let folder = self.dir().join("snapshots").join(&commit);
        for file in [CONFIG, POOLING, TOKENIZER, WEIGHTS] {
            let fetch = async {
                let response = self.request(&client, Method::GET, file).await?;
                if file == POOLING && response.status() == StatusCode::NOT_FOUND {
                    return Ok(());
                }
                save(response.error_for_status()?, &folder.join(file)).await
            };
            fetch.await.with_context(|| format!("cannot download its {file}"))?;
        }
        fs::create_dir_all(self.dir().join("refs"))?;
        Ok(fs::write(self.dir().join("refs/main"), commit)?)
    }

    async fn commit(&self, client: &Client) -> Result<String> {
        let head = self.request(client, Method::HEAD, CONFIG).await;
        let head = head.and_then(|head| Ok(head.error_for_status()?));
        let head = head.context("cannot download it")?;
        let commit = head.headers().get("x-repo-commit").and_then(|commit| commit.to_str().ok());
        let is_hash = |commit: &&str| {
            commit.len() >= 40 && commit.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        Ok(commit.filter(is_hash).context("the hub names no commit for it")?.to_owned())
    }

    async fn request(&self, client: &Client, method: Method, file: &str) -> Result<Response> {
        let hub = env::var("HF_ENDPOINT").unwrap_or_else(|_| "https://huggingface.co".into());
        let mut request =
            client.request(method, format!("{hub}/{}/resolve/main/{file}", self.name));
        // `hf auth login` leaves it there, for a private model.
        let token = fs::read_to_string(self.home.join("token")).unwrap_or_default();
        if !token.trim().is_empty() {
            request = request.bearer_auth(token.trim());
        }
        patiently(request.send()).await
    }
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

async fn patiently<T>(step: impl Future<Output = reqwest::Result<T>>) -> Result<T> {
    Ok(tokio::time::timeout(SILENCE, step).await.context("the hub has gone silent")??)
}
