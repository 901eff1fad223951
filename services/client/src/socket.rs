//! The socket of the node of a data directory on this machine.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

/// A socket's path must fit a fixed field of about this size.
const MAX_PATH_BYTES: usize = 100;

/// Where a data directory's node listens. Keep it for as long as its path is used.
#[derive(Clone)]
pub struct Socket {
    dir: PathBuf,
    /// Held open where the socket is reached through it.
    handle: Arc<OnceLock<File>>,
}

impl Socket {
    /// `dir` is the data directory.
    pub fn in_dir(dir: PathBuf) -> Self {
        Self { dir, handle: Arc::default() }
    }

    /// A path that is short enough, however deep the directory lies, once that exists.
    pub fn path(&self) -> PathBuf {
        let path = self.dir.join("node.sock");
        match (path.as_os_str().len() > MAX_PATH_BYTES).then(|| File::open(&self.dir)) {
            Some(Ok(dir)) => {
                let handle = self.handle.get_or_init(|| dir);
                format!("/proc/self/fd/{}/node.sock", handle.as_raw_fd()).into()
            }
            _ => path,
        }
    }

    /// Whether a node listens there.
    pub fn answers(&self) -> bool {
        UnixStream::connect(self.path()).is_ok()
    }
}
