//! Which program a data directory's node is, so that a newer one can take its place.

use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use semver::Version;
use serde::{Deserialize, Serialize};

const FILE: &str = "node.build";

/// What a node notes of itself, beside its process id.
#[derive(Serialize, Deserialize)]
pub struct NodeBuild {
    pid: u32,
    is_background: bool,
    version: Version,
    program: PathBuf,
    /// The inode and the time of that file.
    identity: Option<(u64, i64)>,
}

impl NodeBuild {
    /// Notes that the node of `dir` is this program.
    pub fn note(dir: &Path, pid: u32, is_background: bool) -> io::Result<()> {
        let program = deedlog_platform::own_program()?;
        let build = Self {
            pid,
            is_background,
            version: own_version(),
            identity: identity(&program),
            program,
        };
        fs::write(dir.join(FILE), serde_json::to_vec(&build)?)
    }

    /// Whether the running node may be a background one from before an upgrade. One that noted nothing may.
    pub fn is_outdated(dir: &Path) -> bool {
        let running = fs::read_to_string(dir.join("node.pid")).unwrap_or_default();
        let noted =
            fs::read(dir.join(FILE)).ok().and_then(|json| serde_json::from_slice(&json).ok());
        noted.filter(|build: &Self| build.pid.to_string() == running.trim()).is_none_or(|build| {
            let was_replaced =
                build.version == own_version() && identity(&build.program) != build.identity;
            build.is_background && (build.version < own_version() || was_replaced)
        })
    }
}

fn own_version() -> Version {
    env!("CARGO_PKG_VERSION").parse().expect("Cargo has checked it")
}

fn identity(program: &Path) -> Option<(u64, i64)> {
    fs::metadata(program).ok().map(|file| (file.ino(), file.mtime()))
}
