//! Who a config is loaded for. That decides which moved servers it has, and where they start.

use std::path::{Path, PathBuf};
use std::{env, io};

use crate::ConfigError;
use crate::client::ClientFile;
use crate::listing::servers_beside;
use crate::project::{self, Project, WORKSPACE_PREFIX};

#[derive(Clone)]
pub struct Usage {
    pub(crate) home: Option<PathBuf>,
    /// Where the command runs.
    pub(crate) folder: PathBuf,
    pub(crate) user: User,
}

#[derive(Clone)]
pub(crate) enum User {
    /// Callers on a port, who are in no project.
    Port,
    /// A person at the command line: every client's servers, and those of the project around.
    Owner,
    /// A client that has launched deedlog under this name.
    Agent(String),
    /// A client that has launched deedlog from a project's file.
    Project(Box<Project>),
}

impl Usage {
    /// For the owner's commands, run in `folder`.
    pub fn new(home: Option<PathBuf>, folder: PathBuf) -> Self {
        Self { home, folder, user: User::Owner }
    }

    /// For the owner's commands, run where this process is.
    pub fn here() -> Self {
        Self::new(env::home_dir(), env::current_dir().unwrap_or_else(|_| "/".into()))
    }

    pub fn by_port(self) -> Self {
        Self { user: User::Port, ..self }
    }

    pub fn by_agent(self, agent: &str) -> Self {
        Self { user: User::Agent(agent.to_owned()), ..self }
    }

    /// For the servers that `init` moved out of the project's file `client`, and no others.
    /// A relative path is looked for from this folder upwards, as clients look for that file.
    pub fn by_project(
        self,
        client: &Path,
        digest: &str,
        config: &Path,
    ) -> Result<Self, ConfigError> {
        let relative = client.strip_prefix(WORKSPACE_PREFIX).unwrap_or(client);
        let candidates = self.folder.ancestors().map(|folder| folder.join(relative));
        let places =
            |client: &Path| [project::private_servers(client, config), servers_beside(client)];
        let mut found = candidates.filter_map(|client| {
            let servers = places(&client).into_iter().find(|servers| servers.exists())?;
            Some((client, servers))
        });
        let Some((client, servers)) = found.next() else {
            let problem = "the servers that were moved out of the client's file should be here";
            let missing = io::Error::new(io::ErrorKind::NotFound, problem);
            return Err(ConfigError::of_file(&servers_beside(relative))(missing));
        };
        let mut file = ClientFile::at(&client, self.home.as_deref());
        file.project.get_or_insert(self.folder.clone());
        let project = Project::read(file, &servers, digest)?;
        Ok(Self { user: User::Project(Box::new(project)), ..self })
    }

    pub(crate) fn is_client(&self) -> bool {
        matches!(self.user, User::Agent(_) | User::Project(_))
    }
}
