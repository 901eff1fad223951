//! Every tool that can be called, and the part of it that each caller may see.

mod built_in;
mod definition;
mod direct_name;
mod indexes;
mod pins;
mod rankers;
pub(crate) mod schema;
mod tool;

use std::sync::Arc;

use deedlog_config::BUILT_IN_SERVER;
use deedlog_search::{Ranker, SearchError};
use indexmap::IndexSet;
use parking_lot::Mutex;

use self::indexes::Indexes;
use crate::Caller;

pub(crate) use self::built_in::{BuiltIn, RunTool};
pub use self::pins::approve_command;
pub(crate) use self::pins::{PINS_WAIT, Pin, Pins};
pub(crate) use self::rankers::Rankers;
pub(crate) use self::tool::{Target, Tool};

pub(crate) struct Catalog {
    /// The count of changes, to the upstreams' lists and to their pins, that this reflects.
    generation: u64,
    tools: Vec<Arc<Tool>>,
    indexes: Indexes,
    /// In the order in which clients first saw them, so that a server that comes late takes no name from another.
    listed_servers: Arc<Mutex<IndexSet<String>>>,
}

#[derive(Default)]
pub(crate) struct Cache(Mutex<Option<Arc<Catalog>>>);

impl Cache {
    /// The catalog of this generation, which is made of `tools` if it is not there yet.
    pub(crate) fn get(
        &self,
        generation: impl FnOnce() -> u64,
        tools: impl FnOnce() -> Vec<Arc<Tool>>,
    ) -> Arc<Catalog> {
        let mut cached = self.0.lock();
        let generation = generation();
        if let Some(catalog) = cached.as_ref().filter(|catalog| catalog.generation == generation) {
            return Arc::clone(catalog);
        }
        let listed_servers =
            cached.as_ref().map(|it| Arc::clone(&it.listed_servers)).unwrap_or_default();
        let catalog =
            Catalog { generation, tools: tools(), indexes: Indexes::default(), listed_servers };
        Arc::clone(cached.insert(Arc::new(catalog)))
    }
}

impl Catalog {
    pub(crate) fn tools(&self) -> &[Arc<Tool>] {
        &self.tools
    }

    /// The tools of the servers that this caller sees. Policy has the last word on each call.
    pub(crate) fn reachable<'a>(
        &'a self,
        caller: &'a Caller,
    ) -> impl Iterator<Item = &'a Arc<Tool>> {
        self.tools.iter().filter(|tool| tool.server == BUILT_IN_SERVER || caller.sees(&tool.server))
    }

    pub(crate) fn has(&self, server: &str, name: &str) -> bool {
        self.tools.iter().any(|tool| tool.server == server && tool.name == name)
    }

    /// The tools that this caller may use. No search, count or error shows another.
    pub(crate) fn usable<'a>(&'a self, caller: &'a Caller) -> impl Iterator<Item = &'a Arc<Tool>> {
        self.tools.iter().filter(|tool| tool.is_usable_by(caller))
    }

    /// The best tools with their scores, and why words alone ranked them, if so.
    pub(crate) async fn search(
        &self,
        ranker: &Ranker,
        caller: &Caller,
        query: &str,
        limit: usize,
    ) -> Result<(Vec<(&Tool, f32)>, Option<String>), SearchError> {
        let usable: Vec<usize> =
            (0..self.tools.len()).filter(|at| self.tools[*at].is_usable_by(caller)).collect();
        let whole = self.indexes.whole(&self.tools)?;
        let part = self.indexes.part(&self.tools, &usable)?;
        let ranked = ranker.search_part(&whole, &part, query).await?;
        let hits = ranked.hits.into_iter().map(|(at, score)| (&*self.tools[usable[at]], score));
        Ok((hits.take(limit).collect(), ranked.warning))
    }

    /// Up to three names that `name` may be a slip for.
    pub(crate) fn nearest<'a>(
        &'a self,
        caller: &'a Caller,
        name: &str,
        direct: bool,
    ) -> Vec<&'a str> {
        let name: String = name.chars().take(256).collect();
        let scored = self.usable(caller).map(|tool| {
            let listed = if direct { &tool.direct_name } else { &tool.full_name };
            let likeness = |known| strsim::normalized_damerau_levenshtein(&name, known);
            (likeness(listed).max(likeness(&tool.name)), listed.as_str())
        });
        let mut close: Vec<(f64, &str)> = scored.filter(|(likeness, _)| *likeness >= 0.5).collect();
        close.sort_by(|a, b| b.0.total_cmp(&a.0));
        close.into_iter().take(3).map(|(_, name)| name).collect()
    }
}
