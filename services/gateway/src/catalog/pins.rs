//! Has the node compare each server's list with its pins, and keeps the answers.

use crate::ids;
use deedlog_config::Config;
use deedlog_events::Id;
use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;
use std::time::Instant;

use deedlog_client::proto::{ObserveToolsRequest, ObservedTool, UnpinnedTool};
use deedlog_client::{Client, Error};
use deedlog_events::call::Hints;
use deedlog_policy::secrets::Masker;
use parking_lot::Mutex;

use super::definition;
use crate::upstream::Upstream;

/// How often a list is looked at while no call or search needs it. A server that keeps changing
/// its tools is recorded no faster than this.
const FOLLOW_EVERY: Duration = Duration::from_secs(2);

/// How long a list waits for the node's word on pins. A call waits for as long as that takes.
pub(crate) const PINS_WAIT: Duration = Duration::from_secs(5);

/// How a tool stands to its pin.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Pin {
    Holds,
    /// The node has not seen this list yet.
    Unchecked,
    /// With the tool as it was pinned, unless it is new.
    Changed(Option<Pinned>),
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Pinned {
    pub(super) hints: Hints,
    /// What the pin covers, as JSON.
    pub(super) definition: Arc<str>,
}

/// The node's answer about one list.
#[derive(Clone, Default)]
pub(crate) struct Checked {
    list: Arc<[Arc<str>]>,
    unpinned: HashMap<String, Option<Pinned>>,
    /// Those same tools, to ask about again.
    observed: Arc<[ObservedTool]>,
}

impl Checked {
    /// The list that the node last answered for, or else the one that it has yet to see.
    pub(crate) fn tools(&self, upstream: &Upstream) -> Arc<[Arc<str>]> {
        if self.list.is_empty() { upstream.tools() } else { Arc::clone(&self.list) }
    }

    pub(crate) fn pin(&self, tool: &str) -> Pin {
        match self.unpinned.get(tool) {
            _ if self.list.is_empty() => Pin::Unchecked,
            Some(pinned) => Pin::Changed(pinned.clone()),
            None => Pin::Holds,
        }
    }
}

pub(crate) struct Pins {
    node: Client,
    masker: Arc<Masker>,
    config_id: Id,
    by_server: Mutex<HashMap<String, Checked>>,
    /// Held while the node is asked, so that no answer is replaced by an older one.
    asking: tokio::sync::Mutex<()>,
    /// Counts changes to the answers.
    generation: AtomicU64,
}

impl Pins {
    pub(crate) fn new(node: Client, masker: &Arc<Masker>, config: &Config) -> Arc<Self> {
        let path = config.path.as_ref().map(|path| path.to_string_lossy());
        Arc::new(Self {
            node,
            masker: Arc::clone(masker),
            config_id: ids::derived_id(path.as_deref()),
            by_server: Mutex::default(),
            asking: tokio::sync::Mutex::default(),
            generation: AtomicU64::default(),
        })
    }

    pub(crate) fn generation(&self) -> u64 {
        self.generation.load(Ordering::Acquire)
    }

    pub(crate) fn checked(&self, upstream: &Upstream) -> Checked {
        self.by_server.lock().get(upstream.name()).cloned().unwrap_or_default()
    }

    /// Before a call of `tool`. With `strictly`, a server that has died is first started again,
    /// since it may come back with other tools.
    pub(crate) async fn check_for(
        &self,
        upstream: &Arc<Upstream>,
        tool: &str,
        strictly: bool,
    ) -> Result<(), Error> {
        upstream.listed().await;
        if strictly {
            let _ = upstream.session().await;
        }
        self.check_one(upstream, tool).await
    }

    /// Whether `tool` is known to be as pinned, in the list that its server gives now.
    pub(crate) async fn still_holds(&self, upstream: &Upstream, tool: &str) -> bool {
        self.check_one(upstream, tool).await.is_ok()
            && self.checked(upstream).pin(tool) == Pin::Holds
    }

    async fn check_one(&self, upstream: &Upstream, tool: &str) -> Result<(), Error> {
        match self.is_settled(upstream, |unpinned| !unpinned.contains_key(tool)) {
            true => Ok(()),
            false => self.check(upstream).await,
        }
    }

    fn is_settled(
        &self,
        upstream: &Upstream,
        holds: impl Fn(&HashMap<String, Option<Pinned>>) -> bool,
    ) -> bool {
        let by_server = self.by_server.lock();
        let checked = by_server.get(upstream.name());
        checked.is_some_and(|it| Arc::ptr_eq(&it.list, &upstream.tools()) && holds(&it.unpinned))
    }

    /// Asks only about a list that is new, or about changed tools, which may have been approved.
    pub(crate) async fn check(&self, upstream: &Upstream) -> Result<(), Error> {
        if self.is_settled(upstream, HashMap::is_empty) {
            return Ok(());
        }
        let _guard = self.asking.lock().await;
        let list = upstream.tools();
        let before = self.checked(upstream);
        let again = Arc::ptr_eq(&before.list, &list);
        let mut tools: Vec<ObservedTool> = match again {
            true => before.observed.to_vec(),
            false => list.iter().filter_map(|it| definition::observe(it, &self.masker)).collect(),
        };

        let request = ObserveToolsRequest {
            server_name: upstream.name().to_owned(),
            server_id: upstream.id().to_string(),
            config_id: self.config_id.to_string(),
            tools: tools.clone(),
            again,
        };
        let unpinned = match tools.is_empty() {
            true => Vec::new(),
            false => self.node.observe_tools(request).await?.unpinned,
        };
        let unpinned: HashMap<_, _> = unpinned.into_iter().map(as_pinned).collect();
        let differs = unpinned != before.unpinned;
        if differs || !again {
            for tool in unpinned.keys().filter(|tool| !before.unpinned.contains_key(*tool)) {
                tracing::warn!(server = upstream.name(), ?tool, "a tool is not as pinned");
            }
            tools.retain(|tool| unpinned.contains_key(&tool.name));
            let checked = Checked { list, unpinned, observed: tools.into() };
            self.by_server.lock().insert(upstream.name().to_owned(), checked);
            self.generation.fetch_add(1, Ordering::Release);
            if differs {
                upstream.announce_tools();
            }
        }
        Ok(())
    }

    /// Records changes, and learns of approvals, while nobody calls.
    pub(crate) async fn follow(self: Arc<Self>, upstream: Arc<Upstream>) {
        upstream.listed().await;
        let mut has_failed = false;
        loop {
            // Clients that listed the tools meanwhile were given an old list, or one with no text.
            let began = Instant::now();
            let checked = self.check(&upstream).await;
            let was_late = has_failed || began.elapsed() >= PINS_WAIT;
            has_failed = checked.is_err();
            if was_late && !has_failed {
                upstream.announce_tools();
            }
            tokio::time::sleep(FOLLOW_EVERY).await;
        }
    }
}

fn as_pinned(tool: UnpinnedTool) -> (String, Option<Pinned>) {
    let hints = Hints { read_only: tool.read_only_hint, destructive: tool.destructive_hint };
    let pinned = Pinned { hints, definition: tool.pinned_definition.into() };
    (tool.name, (!tool.is_new).then_some(pinned))
}

/// The command that pins a changed tool as it now is.
pub fn approve_command(name: &str) -> String {
    format!("deedlog tools approve {}", shlex::try_quote(name).unwrap_or_default())
}
