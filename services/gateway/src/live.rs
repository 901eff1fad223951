//! A gateway whose config changes under it. Each request keeps the [`Gateway`] that it began with.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use deedlog_config::Config;
use parking_lot::RwLock;

use crate::Gateway;
use crate::upstream::Upstream;

pub struct LiveGateway {
    current: RwLock<Arc<Gateway>>,
    /// Whether servers start before they are needed.
    started: AtomicBool,
}

/// The names of the servers that a new config affects.
#[derive(Default)]
pub struct ServerChanges {
    pub added: Vec<String>,
    pub removed: Vec<String>,
    pub restarted: Vec<String>,
}

impl LiveGateway {
    pub fn new(gateway: Arc<Gateway>) -> Arc<Self> {
        Arc::new(Self { current: RwLock::new(gateway), started: AtomicBool::new(false) })
    }

    /// For one request. A server that was removed runs on for as long as this is held.
    pub fn current(&self) -> Arc<Gateway> {
        Arc::clone(&self.current.read())
    }

    /// Starts every server, and from now on each that is added.
    pub fn start(&self) {
        self.started.store(true, Ordering::Relaxed);
        self.current().start();
    }

    /// Takes up a config's servers and policy. Also gives the settings that differ, but need a restart.
    pub fn reload(&self, mut config: Config) -> (ServerChanges, Vec<&'static str>) {
        let old = self.current();
        let need_restart = config.settings.keep_fixed(&old.config.settings);
        let new = old.successor(config);
        *self.current.write() = Arc::clone(&new);
        old.replaced.cancel();
        if self.started.load(Ordering::Relaxed) {
            new.start();
        }

        let mut changes = ServerChanges::default();
        for upstream in new.upstreams.iter() {
            let names = match namesake(&old, upstream) {
                Some(before) if Arc::ptr_eq(before, upstream) => {
                    // Its tools' classes and contracts may differ.
                    upstream.announce_tools();
                    continue;
                }
                Some(_) => &mut changes.restarted,
                None => &mut changes.added,
            };
            names.push(upstream.name().to_owned());
            upstream.announce_all();
        }
        for upstream in old.upstreams.iter().filter(|upstream| namesake(&new, upstream).is_none()) {
            changes.removed.push(upstream.name().to_owned());
            upstream.announce_all();
        }
        (changes, need_restart)
    }
}

fn namesake<'a>(gateway: &'a Gateway, upstream: &Upstream) -> Option<&'a Arc<Upstream>> {
    gateway.upstreams.iter().find(|other| other.name() == upstream.name())
}
