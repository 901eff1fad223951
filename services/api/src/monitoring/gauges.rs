//! How things stand at one scrape. Each scrape starts afresh, so a server or a follower that has
//! gone leaves no series behind.

use std::time::Duration;

use deedlog_activity::view::Status;
use deedlog_command::{Caller, Error};
use deedlog_events::time;
use deedlog_gateway::Gateway;
use deedlog_node::Node;
use metrics::{Label, counter, describe_counter, describe_gauge, gauge, with_local_recorder};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusRecorder};
use tokio::time::timeout;

use crate::backend::Backend;

/// A scrape does not wait out a view that lags, or is being rebuilt.
const VIEW_WAIT: Duration = Duration::from_secs(1);

/// Those that have denied the most. Other machines choose their rules' names.
const MAX_RULES: usize = 500;

pub(super) struct Gauges(PrometheusRecorder);

impl Gauges {
    pub(super) fn new() -> Self {
        Self(PrometheusBuilder::new().build_recorder())
    }

    pub(super) fn render(&self) -> String {
        self.0.handle().render()
    }

    pub(super) async fn of_ledger(&self, backend: &Backend, caller: &Caller) -> Result<(), Error> {
        let node = &backend.node;
        let status = node.quick_status(caller)?;
        let size = status.size;
        let behind = |seq: u64| size.saturating_sub(seq);
        self.one("deedlog_entries", "The last committed seq.", size);
        self.one("deedlog_leader", "1 if this node leads.", node.ledger.leads().into());
        self.one(
            "deedlog_takes_writes",
            "1 if appends are taken.",
            node.ledger.takes_writes().into(),
        );
        let member = backend.process.member.as_ref();
        let alarm = status.failure.is_some() || member.is_some_and(|it| it.alarm().is_some());
        self.one("deedlog_alarm", "1 after a failed write, or at a fork.", alarm.into());
        let owed = status.erasures_owed;
        self.one("deedlog_erasures_owed", "Erasures whose content may still be on disk.", owed);

        let unsigned = behind(status.signed);
        self.one("deedlog_checkpoint_lag_entries", "Entries not yet signed.", unsigned);
        let views = status.projections.into_iter().map(|view| (view.name, behind(view.seq)));
        self.each("deedlog_projection_lag_entries", "Entries not yet folded.", "view", views);
        let witnesses = status.witnesses.into_iter().map(|it| (it.name, behind(it.size)));
        self.each("deedlog_witness_lag_entries", "Entries not yet cosigned.", "witness", witnesses);
        let stamping = status
            .timestamp_authorities
            .into_iter()
            .map(|it| (it.name, u64::from(it.problem.is_none())));
        self.each(
            "deedlog_timestamp_authority_up",
            "0 while an authority gives no stamps.",
            "authority",
            stamping,
        );
        let webhooks = backend.process.webhooks.status();
        let up = webhooks.iter().map(|it| (it.name.as_str(), u64::from(it.problem.is_none())));
        self.each("deedlog_webhook_up", "0 while a receiver takes no posts.", "webhook", up);
        let served = webhooks.iter().filter(|_| node.ledger.leads());
        let lags = served.map(|it| (it.name.as_str(), behind(it.seq)));
        self.each(
            "deedlog_webhook_lag_entries",
            "Entries not yet posted or passed over.",
            "webhook",
            lags,
        );
        if let Some(relay) = member.map(|member| member.relay_status()) {
            self.one(
                "deedlog_nats_up",
                "1 while relaying or following.",
                relay.problem.is_none().into(),
            );
            self.one(
                "deedlog_relay_lag_entries",
                "Entries not yet in JetStream.",
                behind(relay.seq),
            );
        }
        if let Some(member) = member {
            let followers = member.status().1.into_iter().map(|other| (other.name, other.lag));
            let help = "Entries that another member is behind the leader.";
            self.each("deedlog_follower_lag_entries", help, "member", followers);
            if let Some(lag) = member.lag() {
                self.one("deedlog_own_lag_entries", "Entries that this follower is behind.", lag);
            }
        }

        self.of_calls(node, caller).await;
        if let Some(disk) = node.disk().await? {
            self.one("deedlog_disk_used_bytes", "The size of the data directory.", disk.used_bytes);
            self.one("deedlog_disk_free_bytes", "What is free on its disk.", disk.free_bytes);
        }
        Ok(())
    }

    async fn of_calls(&self, node: &Node, caller: &Caller) {
        let (statuses, denials, waiting) = tokio::join!(
            timeout(VIEW_WAIT, node.activity.count_statuses(caller)),
            timeout(VIEW_WAIT, node.activity.count_denials(caller)),
            timeout(VIEW_WAIT, node.approvals.waiting_since_us(caller)),
        );
        if let Ok(Ok(counts)) = statuses {
            let count =
                |status| counts.iter().find(|it| it.name == status).map_or(0, |it| it.count);
            let rows = Status::NAMES.iter().map(|status| (*status, count(*status)));
            self.each(
                "deedlog_activity_rows",
                "Rows on record, from every gateway.",
                "status",
                rows,
            );
        }
        if let Ok(Ok(counts)) = denials {
            with_local_recorder(&self.0, || {
                describe_counter!(
                    "deedlog_rule_denials_total",
                    "Calls on record that a rule has denied."
                );
                for rule in counts.into_iter().take(MAX_RULES) {
                    counter!("deedlog_rule_denials_total", "rule" => rule.name)
                        .absolute(rule.count);
                }
            });
        }
        if let Ok(Ok(since_us)) = waiting {
            let oldest_us = since_us.iter().min().map_or(0, |since| time::now_us() - since);
            self.one("deedlog_held_calls", "Calls that wait for a person.", since_us.len() as u64);
            let help = "How long the first of those has waited.";
            self.one("deedlog_oldest_held_call_seconds", help, oldest_us.max(0) as u64 / 1_000_000);
        }
    }

    pub(super) fn of_link(&self, is_up: bool) {
        self.one("deedlog_ledger_up", "1 while the ledger is in reach.", is_up.into());
    }

    pub(super) fn of_gateway(&self, gateway: &Gateway) {
        self.one("deedlog_open_calls", "Calls under way.", gateway.open_calls() as u64);
        let mut servers = gateway.health(|_| true);
        // An entry that is unusable may have the name of one that runs, which comes first.
        servers.reverse();
        let up = servers.iter().map(|it| (it.name.as_str(), u64::from(it.status == "ready")));
        self.each("deedlog_upstream_up", "1 while a server has a session.", "server", up);
        let tools = servers.iter().map(|it| (it.name.as_str(), it.tools as u64));
        self.each("deedlog_upstream_tools", "Tools that a server last listed.", "server", tools);
    }

    fn one(&self, name: &'static str, help: &'static str, value: u64) {
        self.set(name, help, Vec::new(), value);
    }

    fn each(
        &self,
        name: &'static str,
        help: &'static str,
        label: &'static str,
        values: impl Iterator<Item = (impl Into<String>, u64)>,
    ) {
        for (which, value) in values {
            let which: String = which.into();
            self.set(name, help, vec![Label::new(label, which)], value);
        }
    }

    fn set(&self, name: &'static str, help: &'static str, labels: Vec<Label>, value: u64) {
        with_local_recorder(&self.0, || {
            describe_gauge!(name, help);
            gauge!(name, labels).set(value as f64);
        });
    }
}
