//! The options that every command takes: which data, which config, which node.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use deedlog_chain::Checkpoint;
use deedlog_client::Client;
use deedlog_config::{Config, HookConfig, Snapshots, Usage};
use deedlog_hook::Places;
use deedlog_hook::notes::Notes;
use deedlog_server::{Connector, Local, Reloader};

use crate::exit::{Exit, Outcome};
use crate::logs;
use crate::output::Format;

#[derive(clap::Args)]
#[command(next_help_heading = "Options for every command")]
pub(crate) struct Globals {
    #[command(flatten)]
    pub(crate) places: Places,
    #[arg(short, long, global = true, value_enum, default_value = "table", value_name = "FORMAT")]
    output: Format,
    /// How the log on standard error is written
    #[arg(
        long,
        global = true,
        env = "DEEDLOG_LOG_FORMAT",
        value_enum,
        default_value = "text",
        value_name = "FORMAT"
    )]
    pub(crate) log_format: logs::Format,
}

#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) local: Local,
    pub(crate) places: Places,
    /// The config file that was asked for, if any.
    pub(crate) named_config: Option<PathBuf>,
    /// One or more, with commas.
    pub(crate) url: Option<String>,
    pub(crate) connector: Connector,
    pub(crate) format: Format,
    pub(crate) notes: Arc<Notes>,
}

impl Context {
    pub(crate) fn new(globals: Globals) -> Outcome<Self> {
        let places = globals.places.clone();
        let notes = Arc::new(Notes::new(&places));
        let data = places.data.map_or_else(default_data_path, Ok)?;
        let local = Local::new(std::path::absolute(&data).map_err(Exit::file(&data))?);
        let url = (!places.url.is_empty()).then(|| places.url.join(","));
        Ok(Self {
            local,
            places: globals.places,
            named_config: places.config,
            url,
            connector: Connector { authority: places.ca },
            format: globals.output,
            notes,
        })
    }

    /// Where the config is, or would be.
    pub(crate) fn config_path(&self) -> Outcome<PathBuf> {
        self.named_config.clone().map_or_else(default_config_path, Ok)
    }

    /// The config for the owner's own commands, with the servers of the project that they run in.
    pub(crate) fn config(&self) -> Outcome<Config> {
        self.config_for(&Usage::here())
    }

    pub(crate) fn config_for(&self, usage: &Usage) -> Outcome<Config> {
        load_config_for(self.named_config.as_deref(), usage)
    }

    /// As a hook reads them. A config that is at fault is for other commands to complain of.
    pub(crate) fn snapshot_limits(&self) -> Snapshots {
        let config = self.config_path().ok().and_then(|path| HookConfig::read(&path).ok());
        config.unwrap_or_default().snapshots
    }

    pub(crate) fn has_default_data(&self) -> bool {
        default_data_path().is_ok_and(|path| path == self.local.dir.path())
    }

    /// A client of the node, which is started in the background where none runs.
    pub(crate) fn client(&self) -> Outcome<Client> {
        self.remote().unwrap_or_else(|| Ok(self.local.launching_client()))
    }

    /// A client of the node, if one is running.
    pub(crate) fn running_client(&self) -> Outcome<Option<Client>> {
        Ok(self.remote().transpose()?.or_else(|| self.local.running_client()))
    }

    /// For commands that read the files themselves.
    pub(crate) fn refuse_url(&self, command: &str) -> Outcome {
        match self.url {
            Some(_) => Err(Exit::usage(format!(
                "{command} works on files and trusts no server, so it takes no --url"
            ))),
            None => Ok(()),
        }
    }

    fn remote(&self) -> Option<Outcome<Client>> {
        Some(self.connector.connect(self.url.as_ref()?).map_err(Exit::from))
    }

    /// The last checkpoint that witnesses cosigned, which the node keeps in the data directory.
    pub(crate) fn witnessed(&self) -> Outcome<Option<Checkpoint>> {
        let path = self.local.dir.witnessed();
        match std::fs::read(&path) {
            Ok(note) => Ok(String::from_utf8_lossy(&note).parse().ok()),
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(Exit::file(&path)(error)),
        }
    }
}

/// Follows the config that was named, or else the default one. Make it before that is first read.
pub(crate) fn reloader(named: Option<&Path>) -> Outcome<Reloader> {
    Ok(Reloader::new(named.map(Path::to_owned).or_else(|| default_config_path().ok()))?)
}

/// The config for callers on a port.
pub(crate) fn load_config(named: Option<&Path>) -> Outcome<Config> {
    load_config_for(named, &Usage::here().by_port())
}

/// A config that was named must exist. The default one need not.
fn load_config_for(named: Option<&Path>, usage: &Usage) -> Outcome<Config> {
    let config = match (named, default_config_path()) {
        (Some(path), _) => Config::load_for(path, usage)?,
        (None, Ok(path)) => Config::load_or_default(&path, usage)?,
        (None, Err(_)) => Config::default(),
    };
    config.warnings.iter().for_each(|warning| logs::warning(warning));
    Ok(config)
}

pub(crate) fn default_config_path() -> Outcome<PathBuf> {
    deedlog_hook::default_config_path().ok_or_else(no_home)
}

fn default_data_path() -> Outcome<PathBuf> {
    deedlog_hook::default_data_path().ok_or_else(no_home)
}

fn no_home() -> Exit {
    Exit::usage("there is no home directory; give --data and --config")
}
