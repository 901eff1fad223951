//! A tool's name in the direct surface.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Catalog, Tool};
use crate::Caller;

/// Models' APIs take no longer name.
const MAX_BYTES: usize = 64;
const DIGEST_CHARS: usize = 8;
/// A long name gives up its server's part first, down to this.
const LEAST_SERVER_BYTES: usize = 12;

pub(super) fn usual(prefixed: String, unique: &str) -> String {
    if prefixed.len() <= MAX_BYTES { prefixed } else { unique.to_owned() }
}

/// It fits, and depends on no other tool.
pub(super) fn unique(prefix: &str, server: &str, tool: &str) -> String {
    let room = MAX_BYTES - DIGEST_CHARS - 1;
    let prefix = match prefix.strip_suffix("__") {
        Some(plain) => {
            let left = room.saturating_sub(tool.len() + 2).max(LEAST_SERVER_BYTES);
            format!("{}__", &plain[..plain.len().min(left)])
        }
        None => String::new(),
    };
    let start = &tool[..tool.floor_char_boundary(room - prefix.len())];
    let digest = blake3::hash(format!("{server}\0{tool}").as_bytes()).to_hex();
    format!("{prefix}{start}_{}", &digest[..DIGEST_CHARS])
}

impl Catalog {
    /// The tools that a caller may use, each under a name that [`Self::by_direct_name`] finds it by.
    pub(crate) fn direct_names<'a>(&'a self, caller: &'a Caller) -> Vec<(&'a str, &'a Tool)> {
        let mut taken: HashSet<&str> = self.reachable(caller).map(|it| &*it.unique_name).collect();
        let mut listed = self.listed_servers.lock();
        let mut tools: Vec<&Arc<Tool>> = self.reachable(caller).collect();
        for tool in &self.tools {
            listed.insert(tool.server.clone());
        }
        tools.sort_by_cached_key(|tool| listed.get_index_of(&tool.server));
        let named = tools.into_iter().map(|tool| {
            let is_first = taken.insert(&tool.direct_name);
            (if is_first { &*tool.direct_name } else { &*tool.unique_name }, &**tool)
        });
        named.filter(|(_, tool)| tool.is_usable_by(caller)).collect()
    }

    pub(crate) fn by_direct_name<'a>(
        &'a self,
        caller: &'a Caller,
        name: &str,
    ) -> Option<&'a Arc<Tool>> {
        let unique = self.reachable(caller).find(|tool| tool.unique_name == name);
        let rank = |tool: &&Arc<Tool>| {
            self.listed_servers.lock().get_index_of(&tool.server).unwrap_or(usize::MAX)
        };
        unique.or_else(|| {
            self.reachable(caller).filter(|tool| tool.direct_name == name).min_by_key(rank)
        })
    }
}
