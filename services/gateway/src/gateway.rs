//! A gateway under one config, from its start to its shutdown.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use deedlog_client::Client;
use deedlog_config::Config;
use deedlog_events::rules::Rules;
use deedlog_policy::secrets::Masker;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use crate::catalog::{self, BuiltIn, Rankers, Tool};
use crate::questions::Questions;
use crate::{Health, caller, credentials, login, recorder, results, upstream};

/// How long a shutdown lets running calls finish, before it cancels them.
const DRAIN: Duration = Duration::from_secs(5);

/// The gateway under one config. See [`LiveGateway`] for one whose config changes.
pub struct Gateway {
    pub(crate) config: Config,
    pub(crate) rules: Rules,
    pub(crate) masker: Arc<Masker>,
    pub(crate) upstreams: upstream::Upstreams,
    pub(crate) catalog: catalog::Cache,
    pub(crate) pins: Arc<catalog::Pins>,
    pub(crate) built_ins: BuiltInCache,
    pub(crate) recorder: recorder::Recorder,
    pub(crate) results: Arc<results::Results>,
    pub(crate) runs: Arc<caller::Runs>,
    pub(crate) data_dir: PathBuf,
    pub(crate) questions: Arc<Questions>,
    pub(crate) calls: TaskTracker,
    pub(crate) closing: CancellationToken,
    /// Fires at the close too.
    pub(crate) replaced: CancellationToken,
}

impl Gateway {
    /// `node` is the gateway's own connection, for its rules. `data_dir` keeps large results, logins and files.
    /// No server starts until it is needed, or until [`Gateway::start`].
    pub fn new(config: Config, node: Client, data_dir: &Path) -> Arc<Self> {
        let masker =
            Arc::new(Masker::new(config.servers.iter().flat_map(credentials::known).collect()));
        let rules = config.rules();
        let closing = CancellationToken::new();
        Arc::new(Self {
            upstreams: upstream::Upstreams::new(&config, &masker, data_dir.join(login::FOLDER)),
            data_dir: data_dir.to_owned(),
            catalog: catalog::Cache::default(),
            pins: catalog::Pins::new(node.clone(), &masker, &config),
            built_ins: BuiltInCache::default(),
            recorder: recorder::Recorder::new(node, &rules),
            results: Arc::new(results::Results::new(data_dir.join(deedlog_config::RESULT_FILES))),
            runs: Arc::default(),
            questions: Arc::default(),
            calls: TaskTracker::new(),
            replaced: closing.child_token(),
            closing,
            config,
            rules,
            masker,
        })
    }

    /// The gateway that takes the calls from now on. Those under way end under this one's rules.
    pub(crate) fn successor(&self, config: Config) -> Arc<Self> {
        self.mask_credentials_of(&config);
        let rules = config.rules();
        let node = &self.recorder.node;
        Arc::new(Self {
            masker: Arc::clone(&self.masker),
            upstreams: self.upstreams.revised(&config),
            catalog: catalog::Cache::default(),
            pins: catalog::Pins::new(node.clone(), &self.masker, &config),
            built_ins: self.built_ins.for_new_rules(),
            recorder: recorder::Recorder::new(node.clone(), &rules),
            results: Arc::clone(&self.results),
            runs: Arc::clone(&self.runs),
            data_dir: self.data_dir.clone(),
            questions: Arc::clone(&self.questions),
            calls: self.calls.clone(),
            closing: self.closing.clone(),
            replaced: self.closing.child_token(),
            config,
            rules,
        })
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// Has the credentials of another config masked here too.
    pub fn mask_credentials_of(&self, config: &Config) {
        self.masker.know(config.servers.iter().flat_map(credentials::known));
    }

    /// Starts every server, side by side.
    pub fn start(&self) {
        self.upstreams.start_all();
        for upstream in self.upstreams.iter() {
            let follow = Arc::clone(&self.pins).follow(Arc::clone(upstream));
            tokio::spawn(self.replaced.clone().run_until_cancelled_owned(follow));
        }
    }

    /// As [`Gateway::examine`], and has the node compare each server's tools with their pins.
    pub async fn observe_tools(&self) -> Result<Vec<Health>, deedlog_client::Error> {
        let servers = self.examine().await;
        self.check_pins().await.map(|()| servers)
    }

    /// Starts every server, waits for each to come up or fail, and says how they stand.
    pub async fn examine(&self) -> Vec<Health> {
        self.upstreams.settle_fully().await;
        let mut servers = self.health(|_| true);
        for (health, server) in servers.iter_mut().zip(&self.config.servers) {
            health.problem = health.problem.take().or_else(|| self.idle_rule(server));
        }
        servers
    }

    /// Has the node know of this gateway before its first call. A failure shows when one is made.
    pub async fn stay_attached(&self) {
        let _ = self.recorder.stay_attached().await;
    }

    /// Deletes the stored results that are older than a day.
    pub fn sweep_results(&self) {
        self.results.sweep();
    }

    /// Waits for every running call, one-way calls among them.
    pub async fn finish_calls(&self) {
        self.calls.close();
        self.calls.wait().await;
    }

    /// Cancels every running call, and takes no more.
    pub fn cancel_calls(&self) {
        self.closing.cancel();
    }

    /// Gives running calls a moment, cancels and records the rest, and stops every server.
    pub async fn shut_down(&self) {
        let _ = tokio::time::timeout(DRAIN, self.finish_calls()).await;
        self.cancel_calls();
        let _ = tokio::time::timeout(DRAIN, self.finish_calls()).await;
        self.upstreams.stop().await;
    }

    /// How many calls are under way.
    pub fn open_calls(&self) -> usize {
        self.calls.len()
    }

    pub(crate) fn servers(
        &self,
    ) -> impl Iterator<Item = (&deedlog_config::Server, &Arc<upstream::Upstream>)> {
        self.config.servers.iter().zip(self.upstreams.iter())
    }

    /// A slip in a tool's name would leave that tool without its class or its contract.
    fn idle_rule(&self, server: &deedlog_config::Server) -> Option<String> {
        let catalog = self.catalog();
        let held = self.rules.approval.require_for.iter();
        let held = held.filter_map(|entry| entry.strip_prefix(&server.name)?.strip_prefix(':'));
        let name = server
            .tools
            .keys()
            .map(String::as_str)
            .chain(held)
            .find(|name| !catalog.has(&server.name, name))?;
        Some(format!("the config names the tool {name:?}, which the server does not list"))
    }

    /// How the servers of these names stand now.
    pub fn health(&self, visible: impl Fn(&str) -> bool) -> Vec<Health> {
        let unusable = self
            .config
            .unusable
            .iter()
            .map(|entry| Health::unusable(&entry.name, &self.masker.text(&entry.reason)));
        self.upstreams
            .iter()
            .map(|upstream| upstream.health())
            .chain(unusable)
            .filter(|health| visible(&health.name))
            .collect()
    }
}

/// Each built-in tool is made at first use, and keeps its compiled schema.
#[derive(Default)]
pub(crate) struct BuiltInCache {
    pub(crate) tools: Mutex<HashMap<BuiltIn, Arc<Tool>>>,
    pub(crate) rankers: Arc<OnceLock<Rankers>>,
}

impl BuiltInCache {
    /// The tools go by the rules, which change. The rankers own their files, so they stay.
    pub(crate) fn for_new_rules(&self) -> Self {
        Self { tools: Mutex::default(), rankers: Arc::clone(&self.rankers) }
    }
}
