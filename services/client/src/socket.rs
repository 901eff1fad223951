//! The socket of the node of a data directory on this machine.

use std::env;
use std::fs::Permissions;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf, absolute};

use tempfile::TempDir;

const NAME: &str = "node.sock";
/// A socket's path must fit a fixed field of about this size.
const MAX_PATH_BYTES: usize = 100;

/// Where a data directory's node listens.
#[derive(Clone)]
pub struct Socket {
    dir: PathBuf,
}

/// A path to connect or to bind by, for as long as this is held.
pub struct ShortPath {
    path: PathBuf,
    _link_folder: Option<TempDir>,
}

impl ShortPath {
    /// It is lent, since a function that took it whole could drop it before the path is used.
    pub fn as_path(&self) -> &Path {
        &self.path
    }
}

impl Socket {
    /// `dir` is the data directory.
    pub fn in_dir(dir: PathBuf) -> Self {
        Self { dir }
    }

    /// A path that is short enough, however deep the directory lies. It is good until it is dropped.
    pub fn path(&self) -> ShortPath {
        let path = self.dir.join(NAME);
        let by_link = || [env::temp_dir(), "/tmp".into()].iter().find_map(|it| self.by_link_in(it));
        (!fits(&path)).then(by_link).flatten().unwrap_or(ShortPath { path, _link_folder: None })
    }

    /// Whether a node listens there.
    pub fn answers(&self) -> bool {
        UnixStream::connect(self.path().as_path()).is_ok()
    }

    pub(crate) fn dir(&self) -> &Path {
        &self.dir
    }

    /// The link is in a folder that is this user's alone, so nobody else can point it elsewhere.
    fn by_link_in(&self, temporary: &Path) -> Option<ShortPath> {
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().permissions(private).tempdir_in(temporary).ok()?;
        let link = folder.path().join("data");
        symlink(absolute(&self.dir).ok()?, &link).ok()?;
        let path = link.join(NAME);
        fits(&path).then_some(ShortPath { path, _link_folder: Some(folder) })
    }
}

fn fits(path: &Path) -> bool {
    path.as_os_str().len() <= MAX_PATH_BYTES
}
