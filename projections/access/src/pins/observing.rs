//! Pins, for a gateway: records what a server lists, and says which tools are not as pinned.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};

use deedlog_chain::Seq;
use deedlog_command::{Caller, Error, given, new_event, require};
use deedlog_events::call::Hints;
use deedlog_events::catalog::{
    CatalogChanged, CatalogPinned, Definitions, Listed, Listing, TOOLS_PER_EVENT,
};
use deedlog_events::{Facts, Id, content_of, encode_content};
use deedlog_policy::access::Action;
use deedlog_policy::approval::covers_server;
use deedlog_proto::{ObserveToolsRequest, ObserveToolsResponse, ObservedTool, UnpinnedTool};
use deedlog_store::{Detail, NewEvent, Reader};
use serde_json::Value;

use super::Pins;
use super::view::{self, Pin, Version};

/// What one server lists now.
struct Observation {
    server: String,
    server_id: Id,
    config_id: Option<Id>,
    /// Each with its definition.
    tools: Vec<(Listed, Value)>,
    /// Whether these were observed before. Two gateways that see two versions would otherwise
    /// record them in turn for ever.
    again: bool,
}

impl Pins {
    /// Pins the tools of a server at first sight, and records each later difference once.
    pub async fn observe(
        &self,
        caller: &Caller,
        request: ObserveToolsRequest,
    ) -> Result<ObserveToolsResponse, Error> {
        require(caller, Action::RunGateway)?;
        let observation = Observation::parse(request)?;
        // No caller reaches this server through that gateway, so it has no say in its pins.
        if !covers_server(&caller.grant, &observation.server) {
            return Ok(ObserveToolsResponse::default());
        }
        let _pinning = self.pinning.lock().await;
        let mut definitions =
            StoredDefinitions { ledger: self.ledger.reader(), by_seq: HashMap::new() };
        let mut known = self.pins_of(&observation).await?;
        if known.is_empty() {
            let name = observation.server.clone();
            let namesakes = self.view.query(move |it| view::of_name(it, &name));
            let first = match observation.inherited_from(namesakes.await?) {
                Some(inherited) => definitions.of_all(inherited)?,
                None => observation.tools.clone(),
            };
            self.record_tools(caller, &observation, &first, CatalogPinned).await?;
            known = self.pins_of(&observation).await?;
        }

        let mut unpinned = Vec::new();
        let mut unrecorded = Vec::new();
        for (tool, definition) in &observation.tools {
            let pin = known.get(&tool.name);
            let pinned = pin.and_then(|pin| pin.pinned.as_ref());
            if pinned.is_none_or(|pinned| pinned.tool.digest != tool.digest) {
                let definition = pinned.map(|pinned| definitions.of(pinned)).transpose()?;
                unpinned.push(UnpinnedTool {
                    name: tool.name.clone(),
                    is_new: pinned.is_none(),
                    read_only_hint: pinned.and_then(|pinned| pinned.tool.hints.read_only),
                    destructive_hint: pinned.and_then(|pinned| pinned.tool.hints.destructive),
                    pinned_definition: definition.map(|it| it.to_string()).unwrap_or_default(),
                });
            }
            let is_recorded = pin.is_some_and(|pin| {
                pin.seen.tool.digest == tool.digest || observation.again && pin.has_changed()
            });
            if !is_recorded {
                unrecorded.push((tool.clone(), definition.clone()));
            }
        }
        self.record_tools(caller, &observation, &unrecorded, CatalogChanged).await?;
        Ok(ObserveToolsResponse { unpinned })
    }

    /// By tool.
    async fn pins_of(&self, observation: &Observation) -> Result<HashMap<String, Pin>, Error> {
        let name = observation.server.clone();
        let id = observation.server_id.clone();
        let pins = self.view.query(move |it| view::of_server(it, &name, &id));
        Ok(pins.await?.into_iter().map(|pin| (pin.seen.tool.name.clone(), pin)).collect())
    }

    async fn record_tools<F: Facts>(
        &self,
        caller: &Caller,
        observation: &Observation,
        tools: &[(Listed, Value)],
        kind: fn(Listing) -> F,
    ) -> Result<(), Error> {
        let event_of = |some: &[(Listed, Value)]| {
            let listing = Listing {
                server: observation.server.clone(),
                server_id: observation.server_id.clone(),
                config_id: observation.config_id.clone(),
                tools: some.iter().map(|(tool, _)| tool.clone()).collect(),
            };
            let definitions: BTreeMap<&str, &Value> =
                some.iter().map(|(tool, definition)| (tool.name.as_str(), definition)).collect();
            NewEvent {
                content: Some(encode_content(&definitions)),
                ..new_event("", &kind(listing))
            }
        };
        if !tools.is_empty() {
            let events = tools.chunks(TOOLS_PER_EVENT).map(event_of).collect();
            self.ledger.append(&caller.name, events).await?;
        }
        Ok(())
    }
}

impl Observation {
    fn parse(request: ObserveToolsRequest) -> Result<Self, Error> {
        let listed = |tool: ObservedTool| {
            let hints =
                Hints { read_only: tool.read_only_hint, destructive: tool.destructive_hint };
            let definition = Error::parse("definition", &tool.definition)?;
            Ok((Listed { name: tool.name, digest: tool.digest, hints }, definition))
        };
        Ok(Self {
            server_id: Error::parse("server_id", &request.server_id)?,
            config_id: given(&request.config_id)
                .map(|id| Error::parse("config_id", id))
                .transpose()?,
            server: request.server_name,
            tools: request.tools.into_iter().map(listed).collect::<Result<_, Error>>()?,
            again: request.again,
        })
    }

    /// A server that is started another way, as after a new version, takes over the pins of its name.
    /// None where those are of an unrelated server: one in another config, with no tool in common.
    fn inherited_from(&self, namesakes: Vec<Pin>) -> Option<Vec<Version>> {
        let digests: HashMap<&str, &str> =
            self.tools.iter().map(|(tool, _)| (&*tool.name, &*tool.digest)).collect();
        let is_related = |pin: &&Pin| {
            pin.config_id.is_none()
                || pin.config_id == self.config_id
                || digests.contains_key(&*pin.seen.tool.name)
        };
        let related: HashSet<&Id> =
            namesakes.iter().filter(is_related).map(|pin| &pin.server_id).collect();
        let pins = namesakes.iter().filter(|pin| related.contains(&pin.server_id));
        let mut versions: Vec<&Version> = pins.filter_map(|pin| pin.pinned.as_ref()).collect();
        // Of each tool the last wins: the version that is listed now, or else the latest.
        let is_listed = |it: &Version| digests.get(&*it.tool.name) == Some(&&*it.tool.digest);
        versions.sort_by_key(|version| (is_listed(version), version.seq));
        let by_name: BTreeMap<&str, &Version> =
            versions.into_iter().map(|version| (&*version.tool.name, version)).collect();
        (!by_name.is_empty()).then(|| by_name.into_values().cloned().collect())
    }
}

/// Reads each entry of definitions once.
struct StoredDefinitions<'a> {
    ledger: &'a Reader,
    by_seq: HashMap<Seq, Definitions>,
}

impl StoredDefinitions<'_> {
    fn of(&mut self, version: &Version) -> Result<Value, Error> {
        let definitions = match self.by_seq.entry(version.seq) {
            Entry::Occupied(read) => read.into_mut(),
            Entry::Vacant(unread) => {
                let entry = self.ledger.get(version.seq, Detail::Content)?;
                unread.insert(content_of(&entry).unwrap_or_default())
            }
        };
        Ok(definitions.get(&version.tool.name).cloned().unwrap_or_default())
    }

    fn of_all(&mut self, versions: Vec<Version>) -> Result<Vec<(Listed, Value)>, Error> {
        versions.iter().map(|version| Ok((version.tool.clone(), self.of(version)?))).collect()
    }
}
