//! The servers that `init` moved out of a project's file. They are kept in a file of their own.
//!
//! The client's entry for deedlog holds a digest of that file. So nobody can change the servers
//! without a change to the client's file, which clients guard and ask their users about.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::ConfigError;
use crate::client::{ClientFile, real_path};
use crate::source::Source;

/// How an editor's entry for deedlog names the project.
pub(crate) const WORKSPACE_PREFIX: &str = "${workspaceFolder}/";

#[derive(Clone)]
pub(crate) struct Project {
    pub(crate) file: ClientFile,
    pub(crate) servers: Source,
}

impl Project {
    /// Reads the servers at `path`, which were moved out of `file`.
    pub(crate) fn read(file: ClientFile, path: &Path, expected: &str) -> Result<Self, ConfigError> {
        let servers = Source::read(path)?;
        if digest(&servers) != expected {
            let client = file.path.display();
            let problem =
                format!("it has changed; check it, then run: deedlog init {client} --write");
            return Err(ConfigError { path: servers.path, line: None, problem });
        }
        Ok(Self { file, servers })
    }
}

/// The place of servers that are one person's: beside their config.
pub(crate) fn private_servers(client: &Path, config: &Path) -> PathBuf {
    let name = hash(real_path(client).as_os_str().as_encoded_bytes());
    config.with_file_name(format!("projects/{name}.json"))
}

/// The same whatever the comments, the layout and the line ends.
pub(crate) fn digest(servers: &Source) -> String {
    hash(servers.root.to_string().as_bytes())
}

fn hash(bytes: &[u8]) -> String {
    hex::encode(&Sha256::digest(bytes)[..16])
}
