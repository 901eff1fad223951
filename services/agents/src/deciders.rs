//! The gateways that decide hooks' calls: the node's own, or one for a config file that a hook names.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use deedlog_client::Client;
use deedlog_command::{Caller, Error, Route};
use deedlog_config::Config;
use deedlog_events::identity::Principal;
use deedlog_gateway::{Gateway, LiveGateway};
use parking_lot::Mutex;

const MOST_KEPT: usize = 64;

pub(crate) struct Deciders {
    own: Arc<LiveGateway>,
    client: Client,
    data_dir: PathBuf,
    by_config: Mutex<HashMap<PathBuf, Decider>>,
}

struct Decider {
    /// The file, as it was last read.
    bytes: Option<Vec<u8>>,
    /// It starts no server, since it calls none.
    gateway: Arc<Gateway>,
}

impl Deciders {
    pub(crate) fn new(own: Arc<LiveGateway>, client: Client, data_dir: PathBuf) -> Self {
        Self { own, client, data_dir, by_config: Mutex::default() }
    }

    pub(crate) fn own(&self) -> Arc<Gateway> {
        self.own.current()
    }

    /// An edit counts from the next call on. A file that is at fault leaves the last good one in force.
    pub(crate) fn for_config(&self, caller: &Caller, config: &str) -> Result<Arc<Gateway>, Error> {
        if config.is_empty() {
            return Ok(self.own());
        } else if caller.route != Route::LocalGateway && caller.name != Principal::OWNER {
            return Err(Error::Denied(
                "only a hook on the node's own machine names a config".into(),
            ));
        }
        let path = PathBuf::from(config);
        let bytes = fs::read(&path).ok();
        let mut deciders = self.by_config.lock();
        let known = deciders.get(&path);
        let is_gone = bytes.as_ref().is_none_or(Vec::is_empty);
        if let Some(known) = known.filter(|known| known.bytes == bytes || is_gone) {
            return Ok(Arc::clone(&known.gateway));
        }
        let gateway = match (Config::load(&path), known) {
            (Ok(config), _) => Gateway::new(config, self.client.clone(), &self.data_dir),
            (Err(_), Some(known)) => Arc::clone(&known.gateway),
            (Err(error), None) => return Err(Error::Invalid(error.to_string())),
        };
        if deciders.len() >= MOST_KEPT {
            deciders.clear();
        }
        deciders.insert(path, Decider { bytes, gateway: Arc::clone(&gateway) });
        Ok(gateway)
    }
}
