//! Has a running gateway follow its config file: when that changes, and at SIGHUP.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use deedlog_config::Config;
use deedlog_gateway::LiveGateway;
use metrics::{describe_gauge, gauge};
use tokio::signal::unix::{Signal, SignalKind, signal};

/// A change counts once it has stood for this long, so that a file is not read while it is saved.
const LOOK_EVERY: Duration = Duration::from_millis(500);
const REFUSED: &str = "deedlog_config_refused";
const NEEDS_RESTART: &str = "deedlog_config_needs_restart";

/// Differs whenever the file was written or replaced, or a link to it was moved.
#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

pub struct Reloader {
    /// None where there is no home to keep a config in.
    path: Option<PathBuf>,
    read: Option<Stamp>,
    hang_up: Signal,
}

impl Reloader {
    /// Made before the config is first read, so that no change is missed.
    pub fn new(path: Option<PathBuf>) -> io::Result<Self> {
        let read = path.as_deref().and_then(stamp);
        Ok(Self { path, read, hang_up: signal(SignalKind::hangup())? })
    }

    /// Never returns. `adapt` is what the command does to any config that it reads.
    pub async fn run(mut self, gateway: &LiveGateway, adapt: impl Fn(&mut Config)) {
        describe_gauge!(REFUSED, "1 while the config file is at fault, and an older one runs.");
        describe_gauge!(NEEDS_RESTART, "Settings in the config file that wait for a restart.");
        gauge!(REFUSED).set(0);
        gauge!(NEEDS_RESTART).set(0);
        let Some(path) = self.path.take() else { return std::future::pending().await };
        loop {
            let now = tokio::select! {
                _ = self.hang_up.recv() => stamp(&path),
                changed = next_change(&path, self.read) => changed,
            };
            if now.is_none() && self.read.is_none() {
                tracing::warn!(path = %path.display(), "there is no config file to read again");
                continue;
            }
            self.read = now;
            let loaded = load(&path, now);
            gauge!(REFUSED).set(u8::from(loaded.is_err()));
            match loaded {
                Ok(mut config) => {
                    adapt(&mut config);
                    take_up(gateway, config);
                }
                Err(error) => {
                    tracing::error!(%error, "the config is refused, and the old one stays")
                }
            }
        }
    }
}

/// A file that is gone or empty is more likely a save that failed than a wish to drop every rule.
fn load(path: &Path, stamp: Option<Stamp>) -> Result<Config, String> {
    match stamp {
        None => Err(format!("{}: it is gone", path.display())),
        Some(Stamp { size: 0, .. }) => Err(format!("{}: it is empty", path.display())),
        Some(_) => Config::load(path).map_err(|error| error.to_string()),
    }
}

fn take_up(gateway: &LiveGateway, config: Config) {
    config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    name_unusable(&config);
    let (servers, need_restart) = gateway.reload(config);
    gauge!(NEEDS_RESTART).set(need_restart.len() as f64);
    if !need_restart.is_empty() {
        let settings = need_restart.join(", ");
        tracing::warn!(settings, "these settings keep their old values until a restart");
    }
    let [added, removed, restarted] = [servers.added, servers.removed, servers.restarted]
        .map(|names| (!names.is_empty()).then(|| names.join(", ")));
    tracing::info!(added, removed, restarted, "the config was reloaded");
}

pub fn name_unusable(config: &Config) {
    for entry in &config.unusable {
        tracing::warn!(server = entry.name, problem = entry.reason, "a server is left out");
    }
}

async fn next_change(path: &Path, read: Option<Stamp>) -> Option<Stamp> {
    let mut last = read;
    loop {
        tokio::time::sleep(LOOK_EVERY).await;
        let now = stamp(path);
        if now != read && now == last {
            return now;
        }
        last = now;
    }
}

/// A pipe, as from `--config <(…)`, can be read only once, so it never changes.
fn stamp(path: &Path) -> Option<Stamp> {
    let file = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
    Some(Stamp { inode: file.ino(), size: file.size(), changed: (file.ctime(), file.ctime_nsec()) })
}
