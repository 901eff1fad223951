//! Config files, as people and clients write them.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod clients;
mod contracts;
mod faults;
mod restrictions;
mod scopes;

use std::fs;
use std::path::PathBuf;

use deedlog_config::init::{self, Launcher, Plan};
use deedlog_config::{Config, ConfigError, Usage};

const CONFIG: &str = "home/.config/deedlog/deedlog.json";

fn names(config: &Config) -> Vec<&str> {
    config.servers.iter().map(|server| server.name.as_str()).collect()
}

struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name).components().collect()
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn load(&self, name: &str, content: impl AsRef<[u8]>) -> Result<Config, ConfigError> {
        Config::load(&self.write(name, content))
    }

    /// A command in `folder`, of a user whose home is `home`.
    fn usage(&self, folder: &str) -> Usage {
        fs::create_dir_all(self.path(folder)).unwrap();
        Usage::new(Some(self.path("home")), self.path(folder))
    }

    /// Runs `init --write` on the file `name`, from the home folder.
    fn init(&self, name: &str) -> Plan {
        let launcher = Launcher {
            binary: "/opt/deedlog".into(),
            config: self.path(CONFIG),
            config_is_default: true,
            data: self.path("data"),
            data_is_default: true,
            agent: None,
            usage: self.usage("home"),
        };
        let plan = init::plan(&self.path(name), &launcher, None).unwrap();
        plan.apply().unwrap();
        plan
    }

    fn config(&self, usage: &Usage) -> Config {
        Config::load_or_default(&self.path(CONFIG), usage).unwrap()
    }
}

#[test]
fn the_published_schema_is_current() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/config.schema.json");
    let published: serde_json::Value = serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    assert!(
        published == deedlog_config::schema(),
        "run: deedlog config-schema > docs/config.schema.json"
    );
}

/// `content`, with its list of servers named as the client of `file` names it.
fn in_shape_of(file: &str, content: impl ToString) -> String {
    let is_vs_code = file.contains("/Code/") || file.contains(".vscode/");
    content.to_string().replace("mcpServers", if is_vs_code { "servers" } else { "mcpServers" })
}
