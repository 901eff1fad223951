//! Pins, for a person: what is pinned, what has changed, and approving that.

use std::sync::Arc;

use deedlog_command::{Blocking, Caller, Error, given, new_event, require, require_role};
use deedlog_events::catalog::{CatalogApproved, Definitions, Listing, TOOLS_PER_EVENT};
use deedlog_events::{content_of, time};
use deedlog_policy::access::Action;
use deedlog_policy::approval::covers_server;
use deedlog_proto::{
    ApproveToolsRequest, DiffToolsRequest, DiffToolsResponse, ListToolsRequest, ListToolsResponse,
    PinnedTool, ToolChange,
};
use deedlog_store::Detail;

use super::Pins;
use super::view::{self, Pin, Version};

const MOST_SHOWN: usize = 200;

impl Pins {
    pub async fn list(
        &self,
        caller: &Caller,
        request: ListToolsRequest,
    ) -> Result<ListToolsResponse, Error> {
        let pins = self.named(caller, &request.name, request.changed_only).await?;
        Ok(ListToolsResponse { tools: pins.into_iter().map(message).collect() })
    }

    /// `name` is a server, `server:tool`, or empty for all.
    async fn named(
        &self,
        caller: &Caller,
        name: &str,
        changed_only: bool,
    ) -> Result<Vec<Pin>, Error> {
        require_role(caller, Action::ReadFacts)?;
        let all = self.view.query(move |it| view::list(it, changed_only));
        let is_meant = |pin: &Pin| match name.strip_prefix(&pin.server) {
            Some(rest) => rest.is_empty() || rest.strip_prefix(':') == Some(&pin.seen.tool.name),
            None => name.is_empty(),
        };
        let mut all = all.await?;
        all.retain(|pin| is_meant(pin) && covers_server(&caller.grant, &pin.server));
        Ok(all)
    }

    /// The first of the changed tools, each with a unified difference, and how many there are.
    pub async fn diff(
        self: &Arc<Self>,
        caller: &Caller,
        request: DiffToolsRequest,
    ) -> Result<DiffToolsResponse, Error> {
        require_role(caller, Action::ReadContent)?;
        let changed = self.named(caller, &request.name, true).await?;
        let total = changed.len() as u64;
        let differences = move |this: &Self| {
            let with_difference = |pin: Pin| {
                let pinned = pin.pinned.as_ref().map(|it| this.definition(it)).transpose()?;
                let old = pinned.unwrap_or_default();
                let new = this.definition(&pin.seen)?;
                let lines = similar::TextDiff::configure()
                    .timeout(std::time::Duration::from_millis(100))
                    .diff_lines(&old, &new);
                Ok(ToolChange { tool: Some(message(pin)), diff: lines.unified_diff().to_string() })
            };
            changed
                .into_iter()
                .skip(request.offset as usize)
                .take(MOST_SHOWN)
                .map(with_difference)
                .collect()
        };
        Ok(DiffToolsResponse { changes: self.blocking(differences).await?, total })
    }

    /// Pins the changed tools that `name` covers. With a digest, only the version that has it.
    pub async fn approve(
        &self,
        caller: &Caller,
        request: ApproveToolsRequest,
    ) -> Result<ListToolsResponse, Error> {
        let name = &request.name;
        let digest = given(&request.digest);
        require(caller, Action::Review)?;
        if name.is_empty() {
            return Err(Error::Invalid("name a server, or server:tool".into()));
        }
        let _guard = self.pinning.lock().await;
        let mut changed = self.named(caller, name, true).await?;
        if changed.is_empty() {
            return Err(Error::NotFound(format!("no change to {name} waits for approval")));
        }
        changed.retain(|pin| digest.is_none_or(|digest| pin.seen.tool.digest == digest));
        if changed.is_empty() {
            return Err(Error::Stale(format!("{name} has another digest now; look at it again")));
        }
        let events = changed
            .chunk_by(|a, b| (&a.server, &a.server_id) == (&b.server, &b.server_id))
            .flat_map(|of_one_server| of_one_server.chunks(TOOLS_PER_EVENT))
            .map(|some| {
                let server = some[0].server.clone();
                let server_id = some[0].server_id.clone();
                let tools = some.iter().map(|pin| pin.seen.tool.clone()).collect();
                new_event(
                    "",
                    &CatalogApproved(Listing { server, server_id, config_id: None, tools }),
                )
            });
        self.ledger.append(&caller.name, events.collect()).await?;
        let approved_by = Some(caller.name.clone());
        let approved = |pin: Pin| Pin {
            pinned: Some(pin.seen.clone()),
            approved_by: approved_by.clone(),
            ..pin
        };
        Ok(ListToolsResponse { tools: changed.into_iter().map(approved).map(message).collect() })
    }

    /// As indented JSON.
    fn definition(&self, version: &Version) -> Result<String, Error> {
        let entry = self.ledger.reader().get(version.seq, Detail::Content)?;
        let mut all: Definitions = content_of(&entry).unwrap_or_default();
        Ok(format!("{:#}\n", all.remove(&version.tool.name).unwrap_or_default()))
    }
}

fn message(pin: Pin) -> PinnedTool {
    let state = match (&pin.pinned, pin.has_changed()) {
        (None, _) => "new",
        (_, true) => "changed",
        (_, false) => "pinned",
    };
    PinnedTool {
        name: format!("{}:{}", pin.server, pin.seen.tool.name),
        state: state.into(),
        approved_by: pin.approved_by.filter(|_| state == "pinned"),
        server_name: pin.server,
        server_id: pin.server_id.into(),
        tool_name: pin.seen.tool.name,
        digest: pin.seen.tool.digest,
        seen_at: time::format(pin.seen.time_us),
    }
}
