//! Another maker's server, on a loopback port.

use std::env;
use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tokio::time::sleep;

const PATIENCE: Duration = Duration::from_secs(120);
pub(super) const REMEDY: &str =
    "`make bench` installs the peers, and --alone measures deedlog without them";

/// A program that `deploy/dev/setup.sh bench` put in the cache.
pub(crate) fn installed(path: &str) -> Result<Command> {
    let cache = env::var_os("DEEDLOG_CACHE");
    let cache = cache.with_context(|| format!("DEEDLOG_CACHE is not set: {REMEDY}"))?;
    program(&PathBuf::from(cache).join(path))
}

/// It has no environment, so that no variable points it at a user's data.
pub(super) fn program(path: &Path) -> Result<Command> {
    ensure!(path.exists(), "{} is missing: {REMEDY}", path.display());
    let mut command = Command::new(path);
    command.env_clear().stdin(Stdio::null());
    Ok(command)
}

pub(crate) fn free_port() -> Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

/// It has ended when this is dropped.
pub(crate) struct Server {
    process: Child,
    ended_by: Signal,
    log: PathBuf,
}

impl Server {
    pub(crate) fn spawn(command: &mut Command, log: PathBuf, ended_by: Signal) -> Result<Self> {
        let file = File::create(&log)?;
        let process = command.stdout(file.try_clone()?).stderr(file).spawn()?;
        Ok(Self { process, ended_by, log })
    }

    /// The first connection that succeeds.
    pub(crate) async fn ready<T>(&mut self, connect: impl AsyncFn() -> Result<T>) -> Result<T> {
        let began = Instant::now();
        loop {
            match connect().await {
                Ok(connection) => return Ok(connection),
                Err(error) if self.process.try_wait()?.is_some() || began.elapsed() > PATIENCE => {
                    bail!("it did not start: {error:#}\n{}", fs::read_to_string(&self.log)?)
                }
                Err(_) => sleep(Duration::from_millis(50)).await,
            }
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // The id of a process that was waited for may be another's by now.
        if let Ok(None) = self.process.try_wait() {
            let _ = kill_process(Pid::from_child(&self.process), self.ended_by);
            let _ = self.process.wait();
        }
    }
}
