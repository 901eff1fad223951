//! Config files, as people and clients write them.
#![expect(clippy::unwrap_used, reason = "a test fails by panicking")]

mod clients;
mod contracts;
mod faults;

use std::fs;
use std::path::PathBuf;

use deedlog_config::{Config, ConfigError};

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
