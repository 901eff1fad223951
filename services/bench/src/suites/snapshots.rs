//! What snapshots add to a hook, on the sources of this project's dependencies, beside git on the same tree.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;

use super::hooks::send;
use crate::measure::Latencies;
use crate::options::Options;
use crate::report;
use crate::scratch::{Node, Scratch};

const FILES: usize = 50_000;
const COMMANDS: usize = 30;
const EDITS: usize = 1_000;

/// A client whose hooks take snapshots, or take none.
struct Agent<'a> {
    node: &'a Node,
    tree: &'a Path,
    run: &'static str,
    config: PathBuf,
    calls: usize,
}

pub(super) async fn run(options: &Options) -> Result<()> {
    let sources = Scratch::new()?;
    let tree = sources.file("tree");
    let files = vendor(&tree, options.scaled(FILES)).await?;
    let bytes: u64 = files.iter().flat_map(fs::metadata).map(|file| file.len()).sum();
    report::row("the tree", format!("{} files, {} MB", files.len(), bytes / 1_000_000));

    git(&tree, &["init", "--quiet"]).await?;
    report::row("git add -A into an empty repository", seconds(git(&tree, &["add", "-A"]).await?));
    git(
        &tree,
        &[
            "-c",
            "user.name=bench",
            "-c",
            "user.email=bench@example.com",
            "-c",
            "gc.auto=0",
            "commit",
            "--quiet",
            "-m",
            "all",
        ],
    )
    .await?;
    rustix::fs::sync();

    let scratch = Scratch::new()?;
    scratch.configure([])?;
    let node = scratch.serve().await?;
    let mut with = Agent::new(&node, &tree, "with", true)?;
    let mut without = Agent::new(&node, &tree, "without", false)?;
    let shell = json!({ "tool_name": "Bash", "tool_input": { "command": "make" } });
    without.call(&shell, || Ok(())).await?;
    report::row("the first snapshot", seconds(with.call(&shell, || Ok(())).await?[0]));
    let stored = store(&node).await?;
    ensure!(stored["left_out"] == json!([]), "the first snapshot left out {}", stored["left_out"]);
    report::row("the store", format!("{} MB", used_bytes(&stored) / 1_000_000));
    rustix::fs::sync();

    let sources: Vec<&PathBuf> =
        files.iter().filter(|file| file.extension() == Some("rs".as_ref())).collect();
    let source = |number: usize| sources[number * 7919 % sources.len()];
    let mut times: [Vec<Duration>; 5] = Default::default();
    for number in 0..COMMANDS {
        let plain = without.call(&shell, || Ok(())).await?;
        let watched = with.call(&shell, || edit(source(number), number)).await?;
        let status = git(&tree, &["status", "--porcelain"]).await?;
        let round = [status, plain[0], watched[0], plain[1], watched[1]];
        times.iter_mut().zip(round).for_each(|(times, time)| times.push(time));
    }
    let [status, times @ ..] = times.map(Latencies::from_iter);
    report::latency("git status", &status);
    added("before a command", &times[0], &times[1]);
    added("after it, with one file changed", &times[2], &times[3]);

    let before = used_bytes(&store(&node).await?);
    let edits = options.scaled(EDITS);
    let mut times: [Vec<Duration>; 2] = Default::default();
    for number in COMMANDS..COMMANDS + edits {
        let call = json!({ "tool_name": "Edit", "tool_input": { "file_path": source(number) } });
        times[0].push(without.call(&call, || Ok(())).await?.iter().sum());
        times[1].push(with.call(&call, || edit(source(number), number)).await?.iter().sum());
    }
    let [plain, watched] = times.map(Latencies::from_iter);
    added("an edit, in both of its hooks", &plain, &watched);
    let grown = used_bytes(&store(&node).await?) - before;
    report::row(format!("{edits} small edits add"), format!("{:.1} MB", grown as f64 / 1e6));

    let began = Instant::now();
    let undone = node.scratch.deedlog(&["undo", "--run", with.run, "--apply"])?.output().await?;
    report::row("undoing all of it", seconds(began.elapsed()));
    ensure!(undone.status.success(), "the undo failed");
    git(&tree, &["diff", "--quiet"]).await.map(drop)
}

impl<'a> Agent<'a> {
    fn new(node: &'a Node, tree: &'a Path, run: &'static str, enabled: bool) -> Result<Self> {
        let config = node.scratch.file(&format!("{run}.json"));
        fs::write(
            &config,
            json!({ "mcpServers": {}, "snapshots": { "enabled": enabled } }).to_string(),
        )?;
        Ok(Self { node, tree, run, config, calls: 0 })
    }

    /// The times of its two hooks.
    async fn call(
        &mut self,
        call: &Value,
        work: impl FnOnce() -> Result<()>,
    ) -> Result<[Duration; 2]> {
        self.calls += 1;
        let before = self.hook("PreToolUse", call).await?;
        work()?;
        Ok([before, self.hook("PostToolUse", call).await?])
    }

    async fn hook(&self, event: &str, call: &Value) -> Result<Duration> {
        let payload = json!({
            "session_id": self.run, "cwd": self.tree, "hook_event_name": event, "tool_use_id": self.calls.to_string(),
            "tool_name": call["tool_name"], "tool_input": call["tool_input"], "tool_response": {},
        });
        let mut hook = self.node.scratch.program("deedlog-hook", &["claude"])?;
        hook.env("DEEDLOG_CONFIG", &self.config);
        let began = Instant::now();
        send(hook, &payload).await?;
        Ok(began.elapsed())
    }
}

/// About `count` files, in whole crates. Where `cargo vendor` gives too few, some crates are there twice.
async fn vendor(tree: &Path, count: usize) -> Result<Vec<PathBuf>> {
    let vendored = tree.with_file_name("vendored");
    let manifest = concat!(env!("CARGO_MANIFEST_DIR"), "/Cargo.toml");
    let mut cargo = Command::new("cargo");
    cargo
        .args(["vendor", "--locked", "--respect-source-config", "--manifest-path", manifest])
        .arg(&vendored);
    ensure!(cargo.output().await?.status.success(), "cargo vendor failed");
    let crates: Vec<PathBuf> =
        fs::read_dir(&vendored)?.map(|it| Ok(it?.path())).collect::<Result<_>>()?;
    let mut files = Vec::new();
    for (number, source) in crates.iter().cycle().enumerate() {
        if files.len() >= count {
            break;
        }
        let round = number / crates.len();
        for file in walkdir::WalkDir::new(source)
            .into_iter()
            .flatten()
            .filter(|it| it.file_type().is_file())
        {
            let copy = tree.join(round.to_string()).join(file.path().strip_prefix(&vendored)?);
            fs::create_dir_all(copy.parent().unwrap_or(tree))?;
            // So that a second copy has other bytes than the first.
            fs::write(&copy, [fs::read(file.path())?, "\n".repeat(round).into_bytes()].concat())?;
            files.push(copy);
        }
    }
    Ok(files)
}

/// Adds a line in the middle.
fn edit(file: &Path, number: usize) -> Result<()> {
    let mut bytes = fs::read(file)?;
    let middle = bytes.len() / 2;
    bytes.splice(middle..middle, format!("// edit {number}\n").into_bytes());
    Ok(fs::write(file, bytes)?)
}

async fn git(tree: &Path, arguments: &[&str]) -> Result<Duration> {
    let began = Instant::now();
    let done =
        Command::new("git").current_dir(tree).args(arguments).stdin(Stdio::null()).output().await?;
    ensure!(
        done.status.success(),
        "git {arguments:?} failed: {}",
        String::from_utf8_lossy(&done.stderr)
    );
    Ok(began.elapsed())
}

async fn store(node: &Node) -> Result<Value> {
    let status = node
        .scratch
        .deedlog(&["status", "-o", "json"])?
        .stdout(Stdio::piped())
        .spawn()?
        .wait_with_output()
        .await?;
    Ok(serde_json::from_slice::<Value>(&status.stdout)?["snapshots"].take())
}

fn used_bytes(store: &Value) -> u64 {
    store["used_bytes"].as_u64().unwrap_or_default()
}

fn added(what: &str, plain: &Latencies, watched: &Latencies) {
    let [plain, watched] = [plain, watched].map(Latencies::median_ms);
    report::row(
        what,
        format!("{:.1} ms added, from {plain:.1} to {watched:.1} ms median", watched - plain),
    );
}

fn seconds(time: Duration) -> String {
    format!("{:.1} s", time.as_secs_f64())
}
