//! The node of a data directory on this machine: finding it, starting it, and being it.
//!
//! The running node holds a lock on `node.pid`. Whoever starts a node holds `launch.lock` until it
//! answers, so that two editors and a `serve` start one between them.

use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use deedlog_client::proto::{StatusRequest, StopRequest};
use deedlog_client::{Client, NodeBuild, Socket};
use deedlog_store::{DataDir, disk_advice};
use etcetera::BaseStrategy;
use futures::FutureExt;
use tokio::time::sleep;

const MAX_LOG_BYTES: u64 = 1024 * 1024;
/// A full disk leaves no room for the node to say that it is full.
const UNEXPLAINED: &str = "Its log does not say why: run `deedlog serve` to see, and try again";
const POLL: Duration = Duration::from_millis(5);
/// How long a node may take to start, or to stop.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct Local {
    pub dir: DataDir,
    pub socket: Socket,
}

impl Local {
    pub fn new(path: PathBuf) -> Self {
        Self { socket: Socket::in_dir(path.clone()), dir: DataDir::new(path) }
    }

    pub fn file(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Where the recovery key and the copies of orders are kept: never inside the data directory.
    /// A service has no home to write to, so it gets a directory beside its data.
    pub fn recovery_dir(&self) -> PathBuf {
        let data = self.dir.path();
        let mut beside = data.components().as_path().as_os_str().to_owned();
        beside.push("-recovery");
        let beside = PathBuf::from(beside);
        let state = etcetera::choose_base_strategy().ok().and_then(|home| home.state_dir());
        let at_home = state.map(|state| state.join("deedlog"));
        at_home.filter(|dir| !beside.is_dir() && !is_within(dir, data)).unwrap_or(beside)
    }

    pub fn running_client(&self) -> Option<Client> {
        self.socket.answers().then(|| Client::unix(self.socket.clone(), None))
    }

    pub fn launching_client(&self) -> Client {
        let local = self.clone();
        Client::unix(
            self.socket.clone(),
            Some(Arc::new(move || {
                let local = local.clone();
                async move { local.launch().await }.boxed()
            })),
        )
    }

    pub(crate) async fn lock_launch(&self) -> io::Result<File> {
        self.lock("launch.lock").await
    }

    /// Waits for any earlier node to leave, and makes this process the directory's node.
    pub(crate) async fn become_node(&self, is_background: bool) -> io::Result<File> {
        let mut file = self.lock("node.pid").await?;
        file.set_len(0)?;
        writeln!(file, "{}", std::process::id())?;
        // Only an upgrade needs it, and a full disk must not keep the node from serving reads.
        let _ = NodeBuild::note(self.dir.path(), std::process::id(), is_background);
        Ok(file)
    }

    /// Waits until the node with this process id has left.
    pub async fn wait_for_exit(&self, pid: u32) -> io::Result<()> {
        let path = self.file("node.pid");
        let is_there =
            || fs::read_to_string(&path).is_ok_and(|held| held.trim() == pid.to_string());
        wait_until("the node did not stop", || {
            Ok(!is_there() || File::open(&path)?.try_lock_shared().is_ok())
        })
        .await
    }

    async fn lock(&self, name: &str) -> io::Result<File> {
        self.dir.create().map_err(io::Error::other)?;
        let file = OpenOptions::new().create(true).append(true).open(self.file(name))?;
        wait_until(&format!("another process still holds {}", self.file(name).display()), || {
            Ok(file.try_lock().is_ok())
        })
        .await?;
        Ok(file)
    }

    /// Starts a node in the background unless one runs, and returns once it answers.
    pub async fn launch(&self) -> io::Result<()> {
        self.start_node().await.map_err(advised)
    }

    /// Says whether the node has left. One that somebody started with `serve` is theirs to restart.
    async fn stop_if_outdated(&self) -> io::Result<bool> {
        if !NodeBuild::is_outdated(self.dir.path()) {
            return Ok(false);
        }
        let node = Client::unix(self.socket.clone(), None);
        let Ok(running) = node.status(StatusRequest {}).await else {
            return Ok(!self.socket.answers());
        };
        if !running.background {
            let _ = NodeBuild::note(self.dir.path(), running.pid, false);
            return Ok(false);
        }
        node.stop(StopRequest {}).await.map_err(io::Error::other)?;
        drop(node);
        self.wait_for_exit(running.pid).await.map(|()| true)
    }

    async fn start_node(&self) -> io::Result<()> {
        let _launching = self.lock_launch().await?;
        if self.socket.answers() && !self.stop_if_outdated().await? {
            return Ok(());
        }
        let log_path = self.file("node.log");
        let log = OpenOptions::new().create(true).append(true).open(&log_path)?;
        if log.metadata()?.len() > MAX_LOG_BYTES {
            log.set_len(0)?;
        }
        let logged_before = log.metadata()?.len() as usize;
        let mut node = tokio::process::Command::new(deedlog_platform::own_program()?)
            .args(["serve", "--background", "--data"])
            .arg(self.dir.path())
            .env_remove("DEEDLOG_CONFIG")
            .env_remove("DEEDLOG_KEY")
            .env_remove("DEEDLOG_LOG_FORMAT")
            .current_dir("/")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(log)
            .spawn()?;
        wait_until("the node did not start", || match node.try_wait()? {
            None => Ok(self.socket.answers()),
            Some(status) => {
                let log = fs::read(&log_path)?;
                let said = String::from_utf8_lossy(log.get(logged_before..).unwrap_or_default());
                let why = said.rsplit_once("error: ").map_or_else(
                    || format!("{status}. {UNEXPLAINED}"),
                    |(_, error)| error.trim().to_owned(),
                );
                Err(io::Error::other(format!("it did not start: {why}")))
            }
        })
        .await
    }
}

/// Whether `path` is `dir` or lies in it, whatever links lead there. Neither need exist.
pub fn is_within(path: &Path, dir: &Path) -> bool {
    let resolved = |path: &Path| {
        let existing = path.ancestors().find_map(|start| {
            Some(fs::canonicalize(start).ok()?.join(path.strip_prefix(start).ok()?))
        });
        existing.unwrap_or_else(|| path.to_owned())
    };
    resolved(path).starts_with(resolved(dir))
}

fn advised(error: io::Error) -> io::Error {
    io::Error::other(format!("{error}{}", disk_advice(&error)))
}

async fn wait_until(otherwise: &str, mut done: impl FnMut() -> io::Result<bool>) -> io::Result<()> {
    let began = Instant::now();
    while !done()? {
        if began.elapsed() > PATIENCE {
            return Err(io::Error::other(format!(
                "{otherwise}, after {} seconds",
                PATIENCE.as_secs()
            )));
        }
        sleep(POLL).await;
    }
    Ok(())
}
