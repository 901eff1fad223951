//! A node on a scratch directory. Both are gone when it is dropped.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use deedlog_client::proto::{
    CreateKeyRequest, Key, SearchRequest, StatusRequest, StatusResponse, StopRequest,
};
use deedlog_client::{Client, Code};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::process::{Child, Command};
use tokio::time::sleep;

use crate::measure::{Resident, processor_time};

pub(crate) const PATIENCE: Duration = Duration::from_secs(600);
const POLL: Duration = Duration::from_millis(10);

pub(crate) struct Scratch {
    dir: TempDir,
    model: Option<String>,
}

impl Scratch {
    pub(crate) fn new() -> Result<Self> {
        let scratch = Self { dir: TempDir::with_prefix("deedlog-bench-")?, model: None };
        scratch.with_model(None)
    }

    /// One whose data is in `folder`, and stays there.
    pub(crate) fn kept(folder: &Path) -> Result<Self> {
        let scratch = Self::new()?;
        fs::create_dir_all(folder)?;
        let mark = folder.join("made-by-deedlog-bench");
        let is_ours = mark.exists() || fs::read_dir(folder)?.next().is_none();
        ensure!(is_ours, "{} is not empty, and the benchmark did not fill it", folder.display());
        fs::write(mark, "")?;
        std::os::unix::fs::symlink(folder.canonicalize()?, scratch.file("data"))?;
        Ok(scratch)
    }

    /// Sets `search.model`, and leaves no server configured.
    pub(crate) fn with_model(mut self, model: Option<&str>) -> Result<Self> {
        self.model = model.map(str::to_owned);
        self.configure([]).map(|()| self)
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Puts an upstream with the given tools behind each server name.
    pub(crate) fn configure(
        &self,
        servers: impl IntoIterator<Item = (String, Vec<Value>)>,
    ) -> Result<()> {
        let mut entries = json!({});
        for (name, tools) in servers {
            let list = self.tool_list(&name);
            fs::write(&list, serde_json::to_vec(&tools)?)?;
            entries[name] = json!({ "command": env::current_exe()?, "args": ["--upstream", list] });
        }
        let config = json!({ "mcpServers": entries, "search": { "model": self.model } });
        Ok(fs::write(self.file("deedlog.json"), config.to_string())?)
    }

    /// One of the configured upstreams, with no gateway before it.
    pub(crate) fn upstream(&self, server: &str) -> Result<Command> {
        let mut command = Command::new(env::current_exe()?);
        command.arg("--upstream").arg(self.tool_list(server)).kill_on_drop(true);
        Ok(command)
    }

    fn tool_list(&self, server: &str) -> PathBuf {
        self.file(&format!("{server}.tools.json"))
    }

    /// A `deedlog` command on this directory. What it logs is kept for [`Self::log`].
    pub(crate) fn deedlog(&self, arguments: &[&str]) -> Result<Command> {
        self.program("deedlog", arguments)
    }

    /// One of the binaries that were built with this one.
    pub(crate) fn program(&self, name: &str, arguments: &[&str]) -> Result<Command> {
        let binary = env::current_exe()?.with_file_name(name);
        ensure!(binary.exists(), "{} is not built", binary.display());
        let mut command = Command::new(binary);
        // None of the user's own may lead it to their ledger, or to a node of theirs.
        let names = env::vars_os().map(|(name, _)| name);
        for name in names.filter(|name| name.as_encoded_bytes().starts_with(b"DEEDLOG_")) {
            command.env_remove(name);
        }
        command
            .args(arguments)
            .env("DEEDLOG_DATA", self.file("data"))
            .env("XDG_STATE_HOME", self.file("state"))
            .env("DEEDLOG_CONFIG", self.file("deedlog.json"))
            .stdin(Stdio::null())
            .stderr(fs::File::options().create(true).append(true).open(self.file("log"))?)
            .kill_on_drop(true);
        Ok(command)
    }

    pub(crate) fn bytes_under(&self, folder: &str) -> u64 {
        bytes_under(&self.file(folder))
    }

    pub(crate) fn log(&self) -> String {
        fs::read_to_string(self.file("log")).unwrap_or_default()
    }

    pub(crate) async fn serve(self) -> Result<Node> {
        let command = self.deedlog(&["serve", "--listen", "127.0.0.1:0"])?;
        self.serve_by(command).await
    }

    /// Returns as soon as the node that `command` starts on this directory answers.
    pub(crate) async fn serve_by(self, mut command: Command) -> Result<Node> {
        let mut process = command.spawn()?;
        let client = Client::unix(deedlog_client::Socket::in_dir(self.file("data")), None);
        let began = Instant::now();
        while client.status(StatusRequest {}).await.is_err() {
            if process.try_wait()?.is_some() || began.elapsed() > PATIENCE {
                bail!("the node did not start: {}", self.log());
            }
            sleep(POLL).await;
        }
        Ok(Node { process, client, scratch: self })
    }
}

pub(crate) struct Node {
    process: Child,
    /// The owner's connection, over the socket.
    pub(crate) client: Client,
    pub(crate) scratch: Scratch,
}

impl Node {
    pub(crate) async fn status(&self) -> Result<StatusResponse> {
        Ok(self.client.status(StatusRequest {}).await?)
    }

    pub(crate) async fn url(&self) -> Result<String> {
        Ok(format!("http://{}", self.status().await?.listen.context("the node has no port")?))
    }

    /// The secret of a new agent key, whose memories are those of a user of the same name.
    pub(crate) async fn agent_key(&self, name: &str) -> Result<String> {
        let user = Some(name.to_owned());
        let name = name.to_owned();
        self.secret(Key { name, role: "agent".into(), user, ..Key::default() }).await
    }

    /// The secret of a new publisher's key.
    pub(crate) async fn publisher_key(&self) -> Result<String> {
        let name = format!("publisher-{}", self.status().await?.size);
        self.secret(Key { name, role: "publisher".into(), ..Key::default() }).await
    }

    /// So many open connections over TCP, which share a new publisher's key.
    pub(crate) async fn publishers(&self, count: usize) -> Result<Vec<Client>> {
        let secret = self.publisher_key().await?;
        let url = self.url().await?;
        let mut clients = Vec::new();
        for _ in 0..count {
            let client = Client::tcp(&url, Some(&secret))?;
            client.status(StatusRequest {}).await?;
            clients.push(client);
        }
        Ok(clients)
    }

    async fn secret(&self, key: Key) -> Result<String> {
        Ok(self.client.create_key(CreateKeyRequest { key: Some(key) }).await?.secret)
    }

    pub(crate) async fn stop(mut self) -> Result<Scratch> {
        self.client.stop(StopRequest::default()).await?;
        ensure!(self.process.wait().await?.success(), "the node failed: {}", self.scratch.log());
        Ok(self.scratch)
    }

    /// As `kill -9` does.
    pub(crate) async fn kill(mut self) -> Result<Scratch> {
        self.process.kill().await?;
        Ok(self.scratch)
    }

    pub(crate) fn resident(&self) -> Result<Resident> {
        Resident::of(self.process.id().context("the node has ended")?)
    }

    /// Returns when every projection has folded all that was appended before the call.
    pub(crate) async fn settle(&self) -> Result<()> {
        let size = self.status().await?.size;
        let began = Instant::now();
        while self.status().await?.projections.iter().any(|view| view.seq < size) {
            ensure!(began.elapsed() < PATIENCE, "a projection is stuck: {}", self.scratch.log());
            sleep(POLL).await;
        }
        Ok(())
    }

    /// Returns when the text index has all that was appended before the call.
    pub(crate) async fn index_text(&self) -> Result<()> {
        let request =
            SearchRequest { text: "a text that no entry has".into(), ..SearchRequest::default() };
        while let Err(error) = self.client.search(request.clone()).await {
            ensure!(error.code == Code::ResourceExhausted, "{error}");
        }
        Ok(())
    }

    pub(crate) fn processor_time(&self) -> Result<Duration> {
        processor_time(self.process.id().context("the node has ended")?)
    }

    /// Returns when the model, if there is one, is loaded and has embedded every memory.
    pub(crate) async fn embedded(&self) -> Result<()> {
        let mut least = u64::MAX;
        let mut since = Instant::now();
        loop {
            let status = self.status().await?;
            if status.embedding_backlog == 0 && status.search_problem.is_none() {
                return Ok(());
            } else if status.embedding_backlog < least {
                least = status.embedding_backlog;
                since = Instant::now();
            }
            let problem = status.search_problem();
            let may_end = since.elapsed() < PATIENCE && !problem.contains("cannot be used");
            ensure!(may_end, "the embedding is stuck: {problem}");
            sleep(20 * POLL).await;
        }
    }
}

/// A file that a compaction removes meanwhile counts as nothing.
fn bytes_under(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_under(&entry.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}
