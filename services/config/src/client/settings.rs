//! Finds and reads the files in which a client may restrict the servers of one of its files.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use serde_json::Value;

use super::restrictions::texts;
use super::table::{ALSO_READ_MCP_JSON, CLIENTS};
use super::{Client, ClientFile, Restrictions, is_project_of, is_same, is_within, real_path};
use crate::listing::{names, servers_beside};
use crate::source;

/// How far below a folder of settings its files are looked for.
const MAX_DEPTH: usize = 3;

/// The projects whose settings count.
#[derive(Clone, Copy)]
pub(crate) enum Projects<'a> {
    /// The one that this folder is in.
    Around(&'a Path),
    /// That one, and every other that the client has on record.
    AllKnown(&'a Path),
}

struct Reader<'a> {
    file: &'a ClientFile,
    home: Option<&'a Path>,
    folder: &'a Path,
    wants_all_projects: bool,
    /// Folders that are projects, or hold one.
    projects: Vec<PathBuf>,
    read: HashSet<PathBuf>,
    found: Restrictions,
}

impl ClientFile {
    /// A file that cannot be read restricts every server, since nobody knows what it says.
    pub(crate) fn restrictions(&self, home: Option<&Path>, projects: Projects<'_>) -> Restrictions {
        let (Projects::Around(folder) | Projects::AllKnown(folder)) = projects;
        let folder =
            self.project.as_deref().filter(|own| !is_within(folder, own)).unwrap_or(folder);
        let mut reader = Reader {
            file: self,
            home,
            folder,
            wants_all_projects: self.project.is_none() && matches!(projects, Projects::AllKnown(_)),
            projects: folder.ancestors().map(Path::to_owned).collect(),
            read: HashSet::new(),
            found: Restrictions::default(),
        };
        reader.read_servers_file(&self.path);
        reader.read_client(self.client);
        if self.path.ends_with(".mcp.json") {
            let others = CLIENTS.iter().filter(|client| ALSO_READ_MCP_JSON.contains(&client.name));
            others.for_each(|client| reader.read_client(client));
        }
        reader.found
    }
}

impl Reader<'_> {
    fn read_client(&mut self, client: &Client) {
        for folder in self.user_folders(client) {
            for name in client.user_files.iter().filter_map(|name| Path::new(name).file_name()) {
                self.read_user_file(client, &folder.join(name));
                // Claude Code keeps that file beside its folder.
                if name == ".claude.json" {
                    self.read_user_file(client, &folder.with_file_name(name));
                }
            }
            client.user_settings.iter().for_each(|name| self.read(&folder.join(name), 0));
            if client.name == "codex" {
                let files =
                    fs::read_dir(&folder).into_iter().flatten().flatten().map(|it| it.path());
                for profile in files.filter(|path| path.to_string_lossy().ends_with(".config.toml"))
                {
                    self.read_servers_file(&profile);
                }
            }
            if client.name == "cursor" {
                self.read_cursor_projects(&folder.join("projects"));
            }
        }
        for project in self.projects.clone() {
            for name in client.project_files {
                self.read_project_file(client, &project, name);
            }
            client.project_settings.iter().for_each(|name| self.read(&project.join(name), 0));
        }
        if client.name == "copilot" && self.file.project.is_none() {
            for project in self.projects.clone() {
                self.read_project_file(client, &project, ".mcp.json");
            }
        }
        client.system_settings.iter().for_each(|path| self.read(Path::new(path), 0));
    }

    fn user_folders(&self, client: &Client) -> Vec<PathBuf> {
        let variable = |name: Option<&str>| name.and_then(env::var_os).map(PathBuf::from);
        let mut homes: Vec<PathBuf> = self.home.map(Path::to_owned).into_iter().collect();
        homes.extend(variable(client.home_variable));
        let mut folders: Vec<PathBuf> = variable(client.folder_variable).into_iter().collect();
        if self.file.project.is_none() {
            let dir = self.file.dir();
            if !homes.iter().any(|home| is_same(home, dir)) {
                folders.push(dir.to_owned());
            }
            homes.push(dir.to_owned());
        }
        for home in homes {
            folders.extend(client.user_folders.iter().map(|name| home.join(name)));
        }
        folders
    }

    fn read_user_file(&mut self, client: &Client, path: &Path) {
        let Some(settings) = self.read_servers_file(path) else { return };
        if client.name == self.file.client.name && self.file.project.is_some() {
            self.found.overridden.extend(names(path, &settings));
        }
    }

    fn read_project_file(&mut self, client: &Client, project: &Path, name: &str) {
        let path = project.join(name);
        let Some(settings) = self.read_servers_file(&path) else { return };
        if client.name != self.file.client.name {
            return;
        }
        let moved = self.parse(&servers_beside(&path)).unwrap_or_default();
        let names = [names(&path, &settings), names(&path, &moved)].concat();
        let is_nearer = self.file.project.as_deref().is_none_or(|own| is_within(project, own));
        if !is_nearer {
            self.found.overridden.extend(names);
        } else if is_within(self.folder, project) {
            self.found.overriding.extend(names);
        }
    }

    /// A file that lists servers, and may hold settings too. None if it was read before.
    fn read_servers_file(&mut self, path: &Path) -> Option<Value> {
        let settings = self.parse(path)?;
        self.read_json(&settings, path);
        if !is_same(path, &self.file.path) {
            self.found.read_codex_layer(&settings, path);
        }
        // Claude Code keeps what its user chose in each project here.
        for (project, own) in settings["projects"].as_object().into_iter().flatten() {
            let is_here = is_within(self.folder, Path::new(project));
            if is_here || self.wants_all_projects {
                self.found.read_settings(own, path);
                self.projects.push(project.into());
            }
            if is_project_of(Path::new(project), self.folder) {
                self.found.overriding.extend(names(path, own));
            }
        }
        Some(settings)
    }

    /// Cursor names a project's folder here after the words of its path.
    fn read_cursor_projects(&mut self, folder: &Path) {
        let letters = |text: &str| text.replace(|char: char| !char.is_ascii_alphanumeric(), "");
        let ours: Vec<String> =
            self.projects.iter().map(|project| letters(&project.to_string_lossy())).collect();
        for project in fs::read_dir(folder).into_iter().flatten().flatten() {
            let is_here = ours.contains(&letters(&project.file_name().to_string_lossy()));
            if is_here || self.wants_all_projects {
                self.read(&project.path().join("mcp-disabled.json"), 0);
            }
        }
    }

    /// A file of settings, or each one in a folder.
    fn read(&mut self, path: &Path, depth: usize) {
        if path.is_dir() {
            let children = fs::read_dir(path).into_iter().flatten().flatten();
            for child in children.filter(|_| depth < MAX_DEPTH) {
                self.read(&child.path(), depth + 1);
            }
            return;
        }
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("json" | "jsonc") => {
                if let Some(settings) = self.parse(path) {
                    self.read_json(&settings, path);
                }
            }
            Some("toml") => {
                if let Some(policy) = self.parse(path) {
                    self.found.read_policy(&policy, path);
                }
            }
            Some("md") => {
                if let Some(text) = self.text(path) {
                    self.found.read_subagent(&text, path);
                }
            }
            _ => {}
        }
    }

    fn read_json(&mut self, settings: &Value, path: &Path) {
        if path.ends_with("managed-mcp.json") {
            self.found.restrict_all(format!("{} decides which servers run", path.display()));
        } else if path.ends_with("mcp-server-enablement.json")
            || path.ends_with("mcp-disabled.json")
        {
            self.found.read_switches(settings, path);
        } else {
            self.found.read_settings(settings, path);
        }
        for policy in texts(settings, "/policyPaths").chain(texts(settings, "/adminPolicyPaths")) {
            let in_home = self.home.zip(policy.strip_prefix("~/"));
            let policy = in_home.map_or(self.folder.join(policy), |(home, rest)| home.join(rest));
            self.read(&policy, 0);
        }
    }

    fn parse(&mut self, path: &Path) -> Option<Value> {
        let text = self.text(path)?;
        let parsed = if source::is_toml(path) {
            toml::from_str(&text).map_err(|_| "it is not TOML".to_owned())
        } else {
            source::parse_value(&text)
        };
        parsed.map_err(|problem| self.unreadable(path, &problem)).ok()
    }

    /// None where there is no such file, or it was read before.
    fn text(&mut self, path: &Path) -> Option<String> {
        // A pipe, as from `--config <(…)`, can be read only once.
        if fs::metadata(path).is_ok_and(|file| !file.is_file())
            || !self.read.insert(real_path(path))
        {
            return None;
        }
        let absent = [io::ErrorKind::NotFound, io::ErrorKind::NotADirectory];
        match deedlog_events::read_text(path, source::MAX_BYTES) {
            Ok(text) => return Some(text),
            Err(error) if absent.contains(&error.kind()) => {}
            Err(error) => self.unreadable(path, &error.to_string()),
        }
        None
    }

    fn unreadable(&mut self, path: &Path, problem: &str) {
        let path = path.display();
        self.found.restrict_all(format!("{path} may restrict it, and cannot be read: {problem}"));
    }
}
