//! The socket of the node of a data directory on this machine.

use std::env;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, symlink};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf, absolute};

const NAME: &str = "node.sock";
/// A socket's path must fit a fixed field of about this size.
const MAX_PATH_BYTES: usize = 100;

/// Where a data directory's node listens.
#[derive(Clone)]
pub struct Socket {
    dir: PathBuf,
}

impl Socket {
    /// `dir` is the data directory.
    pub fn in_dir(dir: PathBuf) -> Self {
        Self { dir }
    }

    /// A path that is short enough, however deep the directory lies.
    pub fn path(&self) -> PathBuf {
        let path = self.dir.join(NAME);
        if fits(&path) {
            return path;
        }
        let temporary = [env::temp_dir(), "/tmp".into()];
        temporary.iter().find_map(|folder| self.by_link_in(folder)).unwrap_or(path)
    }

    /// Whether a node listens there.
    pub fn answers(&self) -> bool {
        UnixStream::connect(self.path()).is_ok()
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// The link is in a folder that is this user's alone, so nobody else can point it elsewhere.
    fn by_link_in(&self, temporary: &Path) -> Option<PathBuf> {
        let user = rustix::process::geteuid().as_raw();
        let own = temporary.join(format!("deedlog-{user}"));
        let dir = absolute(&self.dir).ok()?;
        let mut hasher = DefaultHasher::new();
        dir.hash(&mut hasher);
        let link = own.join(format!("{:x}", hasher.finish()));
        let path = Some(link.join(NAME)).filter(|path| fits(path))?;

        let _ = DirBuilder::new().mode(0o700).create(&own);
        fs::symlink_metadata(&own)
            .ok()
            .filter(|it| it.is_dir() && it.uid() == user && it.mode() & 0o077 == 0)?;
        let _ = symlink(&dir, &link);
        (fs::read_link(&link).ok()? == dir).then_some(path)
    }
}

fn fits(path: &Path) -> bool {
    path.as_os_str().len() <= MAX_PATH_BYTES
}
