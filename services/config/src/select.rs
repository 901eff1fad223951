//! Chooses the servers that one user of a config gets, and reads each as its client would.

use std::collections::HashMap;
use std::env;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use crate::client::{ClientFile, Kind, Projects, Restrictions, is_project_of, is_within};
use crate::expand::Scope;
use crate::inherit::Inherit;
use crate::journal::Journal;
use crate::listing::{Listed, entries};
use crate::project::Project;
use crate::server::{self, Loaded, Origin, Reading};
use crate::source::Source;
use crate::usage::User;
use crate::{Config, ConfigError, Unusable, Usage, keys, launch};

pub(crate) struct Selection<'a> {
    usage: &'a Usage,
    journal: &'a Journal,
    config: &'a mut Config,
    /// By the client's file.
    restrictions: HashMap<PathBuf, Rc<Restrictions>>,
    /// The servers that a client's file had for this project alone, by that file and their names in it.
    set_for_project: Vec<(PathBuf, String)>,
}

impl<'a> Selection<'a> {
    pub(crate) fn new(usage: &'a Usage, journal: &'a Journal, config: &'a mut Config) -> Self {
        Self { usage, journal, config, restrictions: HashMap::new(), set_for_project: Vec::new() }
    }

    /// Adds the user's servers to the config, from `source` and from any project.
    pub(crate) fn add_all(mut self, source: &Source) -> Result<(), ConfigError> {
        match &self.usage.user {
            User::Project(project) => return self.add_project(project),
            User::Owner => {
                for project in self.journal.projects_around(self.usage) {
                    match project {
                        Ok(project) => self.add_project(&project)?,
                        Err(error) => self.config.warnings.push(error.to_string()),
                    }
                }
            }
            User::Port | User::Agent(_) => {}
        }
        // As in a client, a project's server wins over its user's of the same name.
        let projects_own: Vec<String> =
            self.config.servers.iter().map(|s| s.name.clone()).collect();
        let file = ClientFile::at(&source.path, self.usage.home.as_deref());
        let mut own_rules = Restrictions::default();
        own_rules.read_settings(&source.root, &source.path);
        let own_rules = if file.is_known() { self.restrictions(&file) } else { Rc::new(own_rules) };
        let all = entries(source)?;
        for listed in &all {
            let origins = server::origins(source, &listed.at(), &listed.entry)?.unwrap_or_default();
            let local = origins.into_iter().filter(|it| it.project.is_some() && self.applies(it));
            let local: Vec<_> =
                local.map(|it| (it.file, it.name.unwrap_or(listed.name.into()))).collect();
            self.set_for_project.extend(local);
        }
        for listed in &all {
            if projects_own.iter().any(|name| name == listed.name) {
                continue;
            }
            match server::origins(source, &listed.at(), &listed.entry)? {
                Some(origins) => self.add_moved(listed, &origins)?,
                None => self.add_own(listed, &file, &own_rules)?,
            }
        }
        Ok(())
    }

    fn add_project(&mut self, project: &Project) -> Result<(), ConfigError> {
        let restrictions = self.restrictions(&project.file);
        let reading =
            Reading { suits_recipes: true, ..reading_of_moved(&project.file, self.usage) };
        for listed in &entries(&project.servers)? {
            // Two clients of one project may each have the server.
            let is_there = self.config.servers.iter().any(|server| server.name == listed.name);
            if is_there || restrictions.overriding.contains(listed.name) {
                continue;
            }
            let restricted = restrictions.on(listed.name, &listed.entry).map(str::to_owned);
            self.add(listed, &reading, restricted, &[Rc::clone(&restrictions)])?;
        }
        Ok(())
    }

    /// A server that `init` took from the files of `origins`.
    fn add_moved(&mut self, listed: &Listed<'_>, origins: &[Origin]) -> Result<(), ConfigError> {
        let mut reading = None;
        let mut restricted = None;
        let mut applying = Vec::new();
        for origin in origins {
            if !self.applies(origin) {
                continue;
            }
            let file = ClientFile::of_user(&origin.file);
            let restrictions = self.restrictions(&file);
            let name = origin.name.as_deref().unwrap_or(listed.name);
            let is_overridden = restrictions.overriding.contains(name)
                || self.journal.has_project_server(name, &file, self.usage);
            let is_overridden = is_overridden
                || self.set_for_project.contains(&(origin.file.clone(), name.to_owned()));
            if is_overridden && self.usage.is_client() && origin.project.is_none() {
                continue;
            }
            reading.get_or_insert_with(|| reading_of_moved(&file, self.usage));
            restricted = restricted.or(restrictions.on(name, &listed.entry).map(str::to_owned));
            applying.push(restrictions);
        }
        let Some(mut reading) = reading else { return Ok(()) };
        let misplaced = self.keep_out_of_home(&mut reading, &listed.entry);
        self.add(listed, &reading, restricted.or(misplaced), &applying)
    }

    fn applies(&self, origin: &Origin) -> bool {
        let is_here = |project: &Path| is_project_of(project, &self.usage.folder);
        match &self.usage.user {
            User::Agent(agent) if *agent != origin.agent => false,
            User::Port => origin.project.is_none(),
            _ => origin.project.as_deref().is_none_or(is_here),
        }
    }

    /// A server that was written into the config, which may itself be a client's file.
    fn add_own(
        &mut self,
        listed: &Listed<'_>,
        file: &ClientFile,
        own_rules: &Rc<Restrictions>,
    ) -> Result<(), ConfigError> {
        let mut restricted = own_rules.on(listed.name, &listed.entry).map(str::to_owned);
        let mut applying = vec![Rc::clone(own_rules)];
        if let User::Agent(agent) = &self.usage.user {
            if self.journal.is_withheld(listed.name, agent) {
                return Ok(());
            }
            for client in self.journal.user_files_of(agent) {
                let restrictions = self.restrictions(&client);
                let reason = restrictions.naming(listed.name, &listed.entry);
                restricted = restricted.or(reason.map(str::to_owned));
                applying.push(restrictions);
            }
        }
        let mut reading = Reading::of(file, Scope::of_folder(file.dir()), self.usage);
        if matches!(file.client.kind, Kind::Terminal | Kind::Editor) {
            reading.scope = scope(file, self.usage);
            if file.project.is_none() {
                restricted = restricted.or(self.keep_out_of_home(&mut reading, &listed.entry));
            }
        }
        if file.is_known() {
            restricted = restricted.or(keys::check_known(&listed.entry).err());
        }
        self.add(listed, &reading, restricted, &applying)
    }

    /// A user's server starts where its client runs. With no client and no project, it gets a
    /// folder of no value, unless it plainly works on its folder: then this gives the reason.
    fn keep_out_of_home(&self, reading: &mut Reading, entry: &Value) -> Option<String> {
        let folder = &self.usage.folder;
        let holds_home = self.usage.home.as_deref().is_some_and(|home| is_within(home, folder));
        let is_in_project = match self.usage.user {
            User::Agent(_) | User::Project(_) => true,
            User::Owner => !holds_home,
            User::Port => false,
        };
        if is_in_project {
            return None;
        }
        reading.scope.base = env::temp_dir();
        let reason = "it works on the project that its client runs in, and this is none";
        server::names_its_folder(entry).then(|| reason.to_owned())
    }

    fn add(
        &mut self,
        listed: &Listed<'_>,
        reading: &Reading,
        restricted: Option<String>,
        applying: &[Rc<Restrictions>],
    ) -> Result<(), ConfigError> {
        let name = listed.name;
        let is_taken = self.config.servers.iter().any(|server| server.name == name);
        let problem = restricted.or(is_taken.then(|| "another server has this name".to_owned()));
        match (server::load(listed, reading)?, problem) {
            (Loaded::Off, _) => {}
            (Loaded::Unusable(reason), _) | (Loaded::Server(_), Some(reason)) => {
                self.config.unusable.push(Unusable::new(name, reason));
            }
            (Loaded::Server(mut server), None) => {
                let hidden = applying.iter().flat_map(|restrictions| &restrictions.hidden_tools);
                server.hidden_tools = hidden.cloned().collect();
                let for_all = applying.iter().filter_map(|restrictions| restrictions.timeout).max();
                let usual =
                    launch::usual_timeout(reading.client).filter(|_| reading.is_for_own_client);
                server.timeout = server.timeout.or(for_all).or(usual);
                self.config.servers.push(*server);
            }
        }
        Ok(())
    }

    fn restrictions(&mut self, file: &ClientFile) -> Rc<Restrictions> {
        let Usage { home, folder, .. } = self.usage;
        let read = || Rc::new(file.restrictions(home.as_deref(), Projects::Around(folder)));
        Rc::clone(self.restrictions.entry(file.path.clone()).or_insert_with(read))
    }
}

/// How an entry is read that has been moved out of `file`.
pub(crate) fn reading_of_moved(file: &ClientFile, usage: &Usage) -> Reading {
    let inherit = if usage.is_client() { Inherit::All } else { Inherit::AllButSecrets };
    Reading {
        inherit,
        inherits_unasked: file.project.is_some(),
        is_for_own_client: usage.is_client(),
        ..Reading::of(file, scope(file, usage), usage)
    }
}

/// A client starts deedlog in the folder in which it would have started the server.
fn scope(file: &ClientFile, usage: &Usage) -> Scope {
    let starts_here = |project: &Path| {
        let is_home = usage.home.as_deref().is_some_and(|home| is_within(home, project));
        let follows_client = file.client.kind == Kind::Terminal && usage.is_client();
        (follows_client || is_home) && is_within(&usage.folder, project)
    };
    let project = file.project.as_deref().filter(|project| !starts_here(project));
    Scope {
        base: project.unwrap_or(&usage.folder).to_owned(),
        workspace: file.project.clone(),
        syntax: file.client.syntax,
    }
}
