//! A server's process, and all that it starts. None of them outlives the gateway.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use deedlog_policy::secrets::Masker;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::AsyncReadExt;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

use super::fault::Fault;

/// All that a server inherits of the gateway's environment.
const INHERITED: &str = "HOME LANG LC_ALL LOGNAME PATH SHELL TERM TMPDIR TZ USER";
/// How much of the end of its standard error is kept, to explain a failure.
const STDERR_BYTES: usize = 4096;
/// How long a server has to leave once its input has closed.
const EXIT_WAIT: Duration = Duration::from_secs(1);
/// Leads the process group. Its input closes however the gateway ends, kill -9 included.
const WATCHDOG: &str = "read _; sleep 1; kill -s KILL 0";

pub(super) struct Child {
    process: tokio::process::Child,
    watchdog: tokio::process::Child,
    stderr: Arc<Mutex<VecDeque<u8>>>,
    /// Closes once standard error has been read to the end.
    stderr_read: oneshot::Sender<()>,
}

impl Child {
    pub(super) fn spawn(
        command: &str,
        args: &[String],
        env: &BTreeMap<String, String>,
        cwd: &Path,
    ) -> Result<(Self, (ChildStdout, ChildStdin)), Fault> {
        if !cwd.is_dir() {
            return Err(format!("its directory {} does not exist", cwd.display()).into());
        }
        let inherited: Vec<_> =
            INHERITED.split(' ').filter_map(|name| Some((name, std::env::var_os(name)?))).collect();
        // People put a whole command line there, with its token.
        let cannot_start = |error: std::io::Error| Fault {
            told: format!("cannot start {command}: {error}"),
            logged: format!("cannot start its command: {error}"),
        };
        let watchdog = Command::new("/bin/sh")
            .args(["-c", WATCHDOG])
            .env_clear()
            .envs(inherited.clone())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
            .map_err(cannot_start)?;
        let mut process = Command::new(command)
            .args(args)
            .current_dir(cwd)
            .env_clear()
            .envs(inherited)
            .envs(env)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(watchdog.id().unwrap_or_default().cast_signed())
            .spawn()
            .map_err(cannot_start)?;
        let pipes = process.stdout.take().zip(process.stdin.take()).expect("both are piped");
        let stderr = Arc::default();
        let (stderr_read, reading) = oneshot::channel();
        let tail = keep_tail(process.stderr.take().expect("it is piped"), Arc::clone(&stderr));
        tokio::spawn(async move {
            tail.await;
            drop(reading);
        });
        Ok((Self { process, watchdog, stderr, stderr_read }, pipes))
    }

    /// Waits for it to exit, and then a moment for its last output to be read.
    pub(super) async fn exited(&mut self) -> String {
        let status = self.process.wait().await;
        sleep(Duration::from_millis(50)).await;
        status.map_or_else(|error| error.to_string(), |status| format!("it ended ({status})"))
    }

    /// The best account of why it is gone: its exit status if it has one by now, and its last words.
    pub(super) async fn explain(&mut self, problem: String, masker: &Masker) -> Fault {
        let fault = Fault::from(match timeout(EXIT_WAIT, self.process.wait()).await {
            Ok(Ok(status)) => format!("it ended ({status})"),
            _ => problem,
        });
        self.kill_group();
        let _ = timeout(EXIT_WAIT, self.stderr_read.closed()).await;
        let stderr = String::from_utf8_lossy(self.stderr.lock().make_contiguous()).into_owned();
        // A secret that is cut, or split into lines, would not be recognised.
        let is_cut = stderr.len() >= STDERR_BYTES;
        let stderr = masker.text(&stderr);
        let lines: Vec<&str> = stderr
            .lines()
            .skip(is_cut.into())
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect();
        match &lines[lines.len().saturating_sub(5)..] {
            [] => fault,
            last => fault.quoting("; it last wrote: ", last.join(" | ")),
        }
    }

    fn kill_group(&self) {
        // The watchdog is never waited for, so its id cannot have passed to another process.
        if let Some(group) = self.watchdog.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        self.kill_group();
    }
}

async fn keep_tail(mut stderr: ChildStderr, tail: Arc<Mutex<VecDeque<u8>>>) {
    let mut buffer = [0; 1024];
    while let Ok(read @ 1..) = stderr.read(&mut buffer).await {
        let mut tail = tail.lock();
        tail.extend(&buffer[..read]);
        let excess = tail.len().saturating_sub(STDERR_BYTES);
        tail.drain(..excess);
    }
}
