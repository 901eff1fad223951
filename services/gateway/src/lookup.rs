//! Finds a caller's tools in the gateway's catalog, which it keeps in step with the servers' lists.

use std::sync::Arc;

use deedlog_client::Error;
use deedlog_config::Surface;
use deedlog_events::rules;
use futures::future::join_all;
use serde_json::{Value, json};

use crate::catalog::{BuiltIn, Catalog, PINS_WAIT, Target, Tool};
use crate::{Caller, Gateway, approve_command};

/// How many changed tools an answer names.
const MOST_CHANGES_NAMED: usize = 20;

impl Gateway {
    /// The catalog as it stands.
    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        let generation = || self.upstreams.generation() + self.pins.generation();
        self.catalog.get(generation, || self.all_tools())
    }

    fn all_tools(&self) -> Vec<Arc<Tool>> {
        let mut tools = Vec::new();
        for (server, upstream) in self.servers() {
            let checked = self.pins.checked(upstream);
            tools.extend(
                checked
                    .tools(upstream)
                    .iter()
                    .filter_map(|listed| {
                        Tool::upstream(&self.rules, server, upstream, listed, &checked)
                    })
                    .map(Arc::new),
            );
        }
        if self.config.settings.surface == Surface::Compact {
            tools
                .extend(BuiltIn::in_compact_catalog().map(|built_in| self.built_in_tool(built_in)));
        }
        tools
    }

    /// The catalog, once the servers have had their time to start.
    pub(crate) async fn settled_catalog(&self) -> Arc<Catalog> {
        self.upstreams.settle().await;
        let _ = tokio::time::timeout(PINS_WAIT, self.check_pins()).await;
        self.catalog()
    }

    pub(crate) async fn check_pins(&self) -> Result<(), Error> {
        let checks = self.upstreams.iter().map(|upstream| self.pins.check(upstream));
        join_all(checks).await.into_iter().collect()
    }

    /// Names the caller's changed tools in an answer, but gives none of their text.
    pub(crate) fn name_changes(&self, caller: &Caller, answer: &mut Value) {
        let catalog = self.catalog();
        let held = self.holds_changes();
        let changed =
            catalog.tools().iter().filter(|it| it.has_changed() && it.is_granted_to(caller));
        let named = changed.take(MOST_CHANGES_NAMED).map(|tool| {
            let name = &tool.full_name;
            json!({ "name": name, "held": held, "a_person_approves_with": approve_command(name) })
        });
        let named: Vec<Value> = named.collect();
        if !named.is_empty() {
            answer["changed_tools"] = named.into();
        }
    }

    /// The tool that `server:tool` names, if this caller's catalog has it. It waits for that server alone.
    pub(crate) async fn find_tool(
        &self,
        caller: &Caller,
        name: &str,
    ) -> Result<Option<Arc<Tool>>, Error> {
        for upstream in self.upstreams.iter().filter(|upstream| caller.sees(upstream.name())) {
            let rest = name.strip_prefix(upstream.name());
            if let Some(tool) = rest.and_then(|rest| rest.strip_prefix(':')) {
                self.pins.check_for(upstream, tool, self.holds_changes()).await?;
            }
        }
        Ok(self.catalog().reachable(caller).find(|tool| tool.full_name == name).cloned())
    }

    /// The tool that the direct surface lists under `name`.
    pub(crate) async fn find_direct_tool(
        &self,
        caller: &Caller,
        name: &str,
    ) -> Result<Option<Arc<Tool>>, Error> {
        let find = |catalog: Arc<Catalog>| catalog.by_direct_name(caller, name).cloned();
        for upstream in self
            .upstreams
            .iter()
            .filter(|upstream| upstream.has_prefix() && upstream.strip_prefix(name).is_some())
        {
            upstream.listed().await;
        }
        let found = match find(self.catalog()) {
            None => find(self.settled_catalog().await),
            found => found,
        };
        let Some(tool @ Tool { target: Target::Upstream(upstream), .. }) = found.as_deref() else {
            return Ok(found);
        };
        self.pins.check_for(upstream, &tool.name, self.holds_changes()).await?;
        Ok(find(self.catalog()).filter(|again| again.server == tool.server))
    }

    /// What a server has to tell the model. No pin covers that, so none is given while one of its tools is flagged.
    pub(crate) fn instructions(&self, caller: &Caller, server: &str) -> Option<Arc<str>> {
        let upstream =
            self.upstreams.iter().find(|it| it.name() == server && caller.sees(server))?;
        let instructions = upstream.instructions()?;
        let is_flagged = |tool: &Arc<Tool>| tool.server == server && tool.has_changed();
        (!self.catalog().tools().iter().any(is_flagged)).then_some(instructions)
    }

    pub(crate) fn holds_changes(&self) -> bool {
        self.rules.pins == rules::Pins::Hold
    }
}
