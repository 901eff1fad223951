//! The options that say which data, which config and which node. Both binaries take them.

use std::path::PathBuf;

use etcetera::BaseStrategy;

#[derive(Clone, clap::Args)]
pub struct Places {
    /// The data directory [default: ~/.local/share/deedlog]
    #[arg(long, global = true, env = "DEEDLOG_DATA", value_name = "DIR")]
    pub data: Option<PathBuf>,
    /// The config file [default: ~/.config/deedlog/deedlog.json]
    #[arg(long, global = true, env = "DEEDLOG_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A remote node, whose key is in DEEDLOG_KEY. Of several, with commas, the leader is used
    #[arg(long, global = true)]
    pub url: Vec<String>,
    /// The authority that vouches for https nodes, in PEM [default: the system's]
    #[arg(long, global = true, env = "DEEDLOG_CA", value_name = "FILE")]
    pub ca: Option<PathBuf>,
}

impl Places {
    pub(crate) fn data_dir(&self) -> Option<PathBuf> {
        std::path::absolute(self.data.clone().or_else(default_data_path)?).ok()
    }

    /// Where the config is, or would be.
    pub(crate) fn config_path(&self) -> Option<PathBuf> {
        std::path::absolute(self.config.clone().or_else(default_config_path)?).ok()
    }

    /// As they are typed, each after a space: those that name another place than the default.
    pub(crate) fn unusual_options(&self) -> String {
        let named = [
            ("--config", &self.config, default_config_path()),
            ("--data", &self.data, default_data_path()),
        ];
        let unusual = named.into_iter().filter(|(_, named, usual)| *named != usual);
        unusual
            .filter_map(|(flag, path, _)| {
                Some(format!(" {flag} {}", shlex::try_quote(path.as_ref()?.to_str()?).ok()?))
            })
            .collect()
    }

    /// A config that was named must exist. The default one need not.
    pub(crate) fn config_to_read(&self) -> Option<PathBuf> {
        self.config_path().filter(|path| self.config.is_some() || path.exists())
    }
}

/// None where there is no home directory.
pub fn default_config_path() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.config_dir().join("deedlog/deedlog.json"))
}

/// None where there is no home directory.
pub fn default_data_path() -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.data_dir().join("deedlog"))
}
