//! What was taken from each client's file, kept beside deedlog's config so that it can be put back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::client::{ClientFile, is_within, real_path};
use crate::project::Project;
use crate::source::{Source, is_toml};
use crate::{ConfigError, Usage};

pub(crate) struct Journal {
    pub(crate) path: PathBuf,
    records: BTreeMap<String, Record>,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Record {
    /// The file's bytes before the first change, in base64.
    original: String,
    /// Its text after that change. Absent once there has been a second.
    written: Option<String>,
    /// The name of the entry that was added for deedlog.
    pub(crate) added: Option<String>,
    pub(crate) moves: Vec<Move>,
    /// A move keeps a server as JSON, which has none of its comments in TOML.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    toml_versions: Vec<String>,
    /// Absent where the servers were moved for every agent, as version 0.1.0 did.
    pub(crate) owner: Option<Owner>,
}

/// Whom the moved servers are for.
#[derive(Serialize, Deserialize)]
pub(crate) struct Owner {
    /// The client's file, by the path that the client knows.
    pub(crate) file: PathBuf,
    pub(crate) agent: String,
    pub(crate) project: Option<ProjectServers>,
}

/// The file of a project's servers, as it was when `init` last saw it.
#[derive(Serialize, Deserialize)]
pub(crate) struct ProjectServers {
    pub(crate) path: PathBuf,
    pub(crate) digest: String,
    pub(crate) names: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Move {
    /// Where it stood in the client's file, its name there, and its text.
    pub(crate) list: Vec<String>,
    pub(crate) name: String,
    pub(crate) text: String,
    /// Its name in deedlog's config.
    pub(crate) to: String,
    /// What was put there. Absent where the user had written that entry.
    pub(crate) placed: Option<Value>,
}

impl Journal {
    pub(crate) fn empty(config: &Path) -> Self {
        Self { path: config.with_extension("init.json"), records: BTreeMap::new() }
    }

    pub(crate) fn read(config: &Path) -> Result<Self, ConfigError> {
        let path = Self::empty(config).path;
        let records = match fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(BTreeMap::new()),
            read => read.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)),
        };
        Ok(Self { records: records.map_err(ConfigError::of_file(&path))?, path })
    }

    pub(crate) fn note(
        &mut self,
        client: &Source,
        written: String,
        owner: Owner,
        added: Option<String>,
        moves: Vec<Move>,
    ) -> Result<(), ConfigError> {
        let toml_versions = Vec::from_iter(is_toml(&client.path).then(|| client.text.clone()));
        if let Some(record) = self.records.get_mut(&key(&client.path)) {
            record.toml_versions.extend(toml_versions);
            record.moves.retain(|old| {
                moves
                    .iter()
                    .all(|new| (&new.list, &new.name, &new.to) != (&old.list, &old.name, &old.to))
            });
            record.moves.extend(moves);
            record.written = None;
            record.added = added.or(record.added.take());
            record.owner = Some(owner);
            return Ok(());
        }
        let original = BASE64_STANDARD
            .encode(fs::read(&client.path).map_err(ConfigError::of_file(&client.path))?);
        let record = Record {
            original,
            written: Some(written),
            added,
            moves,
            toml_versions,
            owner: Some(owner),
        };
        self.records.insert(key(&client.path), record);
        Ok(())
    }

    /// For a project's file that has its entry for deedlog already, perhaps from a colleague.
    pub(crate) fn note_again(&mut self, client: &Source, written: &str, owner: Owner) {
        let record = self.records.entry(key(&client.path)).or_default();
        record.written.take_if(|first| first != written);
        record.owner = Some(owner);
    }

    pub(crate) fn take(&mut self, client: &Path) -> Option<Record> {
        self.records.remove(&key(client))
    }

    /// Each file that servers were taken from, with the agent that got them where that is known.
    pub(crate) fn files(&self) -> impl Iterator<Item = (PathBuf, Option<&str>)> {
        self.records.iter().map(|(path, record)| match &record.owner {
            Some(owner) => (owner.file.clone(), Some(owner.agent.as_str())),
            None => (path.into(), None),
        })
    }

    /// A move, from any client, to this name in deedlog's config.
    pub(crate) fn move_to(&self, name: &str) -> Option<&Move> {
        self.records.values().flat_map(|record| &record.moves).find(|moved| moved.to == name)
    }

    pub(crate) fn bytes(&self) -> Vec<u8> {
        serde_json::to_vec_pretty(&self.records).expect("its keys are strings")
    }
}

/// What loading a config needs to know of it.
impl Journal {
    /// The users' files whose entry for deedlog has this `--agent`.
    pub(crate) fn user_files_of(&self, agent: &str) -> impl Iterator<Item = ClientFile> {
        let owners = self.owners().filter(move |it| it.agent == agent && it.project.is_none());
        owners.map(|owner| ClientFile::of_user(&owner.file))
    }

    /// Whether a server was moved for every agent, but before `init` set up this one.
    pub(crate) fn is_withheld(&self, server: &str, agent: &str) -> bool {
        let is_agents = |record: &&Record| {
            record.owner.as_ref().is_some_and(|it| it.agent == agent && it.project.is_none())
        };
        let own: Vec<&Record> = self.records.values().filter(is_agents).collect();
        let had_it = own.iter().flat_map(|record| &record.moves).any(|moved| moved.to == server);
        let placed = self.move_to(server).and_then(|moved| moved.placed.as_ref());
        !own.is_empty() && !had_it && placed.is_some_and(|entry| entry["moved_from"].is_null())
    }

    pub(crate) fn project_server_names(&self) -> impl Iterator<Item = &str> {
        let projects = self.owners().filter_map(|owner| owner.project.as_ref());
        projects.flat_map(|project| &project.names).map(String::as_str)
    }

    /// Whether the project around has a server `name` for the client of the user's `file`.
    pub(crate) fn has_project_server(&self, name: &str, file: &ClientFile, usage: &Usage) -> bool {
        self.around(usage).iter().any(|(other, servers)| {
            other.client.name == file.client.name && servers.names.iter().any(|it| it == name)
        })
    }

    /// The projects that a command runs in, the nearest first. Only those that this user ran
    /// `init` on count, so a command in a stranger's repository starts none of its servers.
    pub(crate) fn projects_around(&self, usage: &Usage) -> Vec<Result<Project, ConfigError>> {
        let around = self.around(usage).into_iter();
        around.map(|(file, servers)| Project::read(file, &servers.path, &servers.digest)).collect()
    }

    fn around(&self, usage: &Usage) -> Vec<(ClientFile, &ProjectServers)> {
        let mut around = Vec::new();
        for owner in self.owners() {
            let Some(servers) = &owner.project else { continue };
            let file = ClientFile::at(&owner.file, usage.home.as_deref());
            if file.project.as_deref().is_some_and(|project| is_within(&usage.folder, project)) {
                around.push((file, servers));
            }
        }
        around.sort_by(|(one, _), (other, _)| other.project.cmp(&one.project));
        around
    }

    fn owners(&self) -> impl Iterator<Item = &Owner> {
        self.records.values().filter_map(|record| record.owner.as_ref())
    }
}

impl Record {
    /// A file of TOML, as it was before each change.
    pub(crate) fn versions_of(&self, file: &Source) -> Vec<Source> {
        self.toml_versions.iter().flat_map(|text| Source::new(&file.path, text.clone())).collect()
    }

    /// The file's first bytes, where nobody has edited it since.
    pub(crate) fn original_for(&self, text: &str) -> Option<Vec<u8>> {
        BASE64_STANDARD
            .decode(&self.original)
            .ok()
            .filter(|_| self.written.as_deref() == Some(text))
    }
}

impl Move {
    pub(crate) fn list(&self) -> Vec<&str> {
        self.list.iter().map(String::as_str).collect()
    }
}

fn key(client: &Path) -> String {
    real_path(client).display().to_string()
}
