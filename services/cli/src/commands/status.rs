//! `status` and `stop`. Neither starts a node.

use deedlog_client::Client;
use deedlog_client::proto::WitnessStatus;
use deedlog_client::proto::{DiskStatus, StatusRequest, StatusResponse, StopRequest};
use deedlog_config::Webhook;
use deedlog_events::recovery::Doubt;
use deedlog_events::time;
use deedlog_files::{Machine, Usage};
use indicatif::{DecimalBytes, HumanBytes};
use serde_json::json;

use super::backup::AFTER_RESTORE;
use super::suspend;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

pub(crate) async fn status(context: &Context) -> Outcome {
    let client = context.running_client()?.ok_or_else(|| Exit::unreachable(no_node(context)))?;
    let status = client.status(StatusRequest {}).await?;
    let snapshots = snapshots(&client, context).await;
    let mut shown = json!(status);
    match &snapshots {
        Ok(None) => {}
        Ok(Some(usage)) => shown["snapshots"] = json!(usage),
        Err(problem) => shown["snapshots"] = json!({ "problem": problem }),
    }
    let config_problem = config_problem(context, &status);
    if let Some(problem) = &config_problem {
        shown["config_problem"] = problem.as_str().into();
    }
    let status = &status;
    context.format.print(&shown, |_| {
        let views: Vec<String> = status
            .projections
            .iter()
            .map(|view| format!("{} at {}", view.name, view.seq))
            .collect();
        let nats = status
            .nats
            .as_ref()
            .map(|nats| noting(format!("{} at {}", nats.stream, nats.seq), &nats.problem));
        let reach = |services: &[WitnessStatus]| {
            let each = services
                .iter()
                .map(|it| noting(format!("{} at {}", it.name, it.size), &it.problem));
            each.collect::<Vec<_>>().join(", ")
        };
        let backlog = status
            .search_model
            .as_ref()
            .map(|_| noting(status.embedding_backlog.to_string(), &status.search_problem));
        let signs = |can_lead| if can_lead { "" } else { ", cannot lead" };
        let member = status.cluster.as_ref().map(|own| {
            format!("{}, epoch {}, ack {}{}", own.member, own.epoch, own.ack, signs(own.can_lead))
        });
        let leader = status.cluster.as_ref().filter(|_| status.role != "leader");
        let leader = leader.map(|own| own.leader.clone().unwrap_or_else(|| "none is heard".into()));
        let followers = status.followers.iter().map(|other| {
            let standing = format!(
                "{} {}, {} behind{}",
                other.name,
                other.url,
                other.lag,
                signs(other.can_lead)
            );
            ("follower", noting(standing, &other.problem))
        });
        let changed_tools = status.changed_tools.iter().map(|name| {
            let approve = deedlog_gateway::approve_command(name);
            ("changed tool", format!("{name}: see `deedlog tools diff`, then `{approve}`"))
        });
        let warnings = status.nats.iter().flat_map(|nats| &nats.warnings);
        let place = [
            ("role", status.role.clone()),
            ("member", member.unwrap_or_default()),
            ("leader", leader.unwrap_or_default()),
        ];
        output::fields(
            place
                .into_iter()
                .chain(followers)
                .chain([
                    (
                        "process",
                        format!(
                            "{}{}",
                            status.pid,
                            if status.background { ", in the background" } else { "" }
                        ),
                    ),
                    ("version", status.version.clone()),
                    ("listen", status.listen().to_owned()),
                    ("origin", status.origin.clone()),
                    ("size", format!("{} entries, {} signed", status.size, status.signed)),
                    ("projections", views.join(", ")),
                    ("search model", status.search_model().to_owned()),
                    ("embedding backlog", backlog.unwrap_or_default()),
                    ("nats", nats.unwrap_or_default()),
                    ("witnesses", reach(&status.witnesses)),
                    ("time stamps", reach(&status.timestamp_authorities)),
                    (
                        "erasures owed",
                        if status.erasures_owed > 0 {
                            status.erasures_owed.to_string()
                        } else {
                            String::new()
                        },
                    ),
                    (
                        if status.role == "leader" { "WRITES FAILED" } else { "ALARM" },
                        status.failure().to_owned(),
                    ),
                ])
                .chain(status.still_owing.iter().map(|place| ("still owing", place.clone())))
                .chain(warnings.map(|warning| ("warning", warning.clone())))
                .chain(recording(
                    status.disk.as_ref(),
                    context.notes.paused_until().map(time::format).as_deref(),
                ))
                .chain(snapshot_fields(&snapshots))
                .chain(recovery(status))
                .chain(controls(status))
                .chain(config_problem.map(|problem| ("CONFIG", problem)))
                .chain(changed_tools),
        )
    })
}

/// How this machine's store of files stands. A caller who has no use for one is shown none.
async fn snapshots(node: &Client, context: &Context) -> Result<Option<Usage>, String> {
    match Machine::existing(node, context.local.dir.path(), context.snapshot_limits()).await {
        Ok(Some(machine)) => machine.usage().await.map(Some).map_err(|error| error.to_string()),
        Ok(None) | Err(deedlog_files::Error::Node(_)) => Ok(None),
        Err(error) => Err(error.to_string()),
    }
}

fn snapshot_fields(snapshots: &Result<Option<Usage>, String>) -> Vec<(&'static str, String)> {
    match snapshots {
        Ok(None) => Vec::new(),
        Ok(Some(usage)) => {
            let [used, most] = [usage.used_bytes, usage.max_bytes].map(DecimalBytes);
            let size = ("snapshots", format!("{used} of {most}; runs: {}", usage.runs));
            [size]
                .into_iter()
                .chain(usage.left_out.iter().map(|what| ("left out", what.clone())))
                .collect()
        }
        Err(problem) => vec![(
            "SNAPSHOTS FAIL",
            format!(
                "{problem}. To start afresh, move the folder `files` out of the data directory"
            ),
        )],
    }
}

/// The room that the record takes and has, and whether hooks add to it.
pub(super) fn recording(
    disk: Option<&DiskStatus>,
    paused_until: Option<&str>,
) -> impl Iterator<Item = (&'static str, String)> + use<> {
    let size = disk.map(|disk| {
        let [used, growth, free] =
            [disk.used_bytes, disk.growth_bytes_per_day, disk.free_bytes].map(HumanBytes);
        ("disk", format!("{used}, growing by {growth} a day; {free} free"))
    });
    let warning = disk.and_then(|disk| Some(("DISK", disk.warning.clone()?)));
    let pause = paused_until.map(|until| {
        (
            "PAUSED",
            format!(
                "hooks record nothing until {}, or `deedlog hook resume`",
                output::short_time(until)
            ),
        )
    });
    [size, warning, pause].into_iter().flatten()
}

/// Why this command's config is not in force as it is written.
fn config_problem(context: &Context, status: &StatusResponse) -> Option<String> {
    let config = match context.config() {
        Ok(config) => config,
        Err(exit) => {
            return Some(format!("{}. What is running keeps the rules that it had", exit.message?));
        }
    };
    let is_served =
        |webhook: &Webhook| status.webhooks.iter().any(|it| it.name == webhook.name().as_str());
    let advice = "the node does not post to its webhooks; put them in the node's own config, or run `deedlog serve` with this one";
    (!config.settings.webhooks.iter().all(is_served)).then(|| advice.into())
}

/// What holds for every gateway, and who is told of it.
fn controls(status: &StatusResponse) -> Vec<(&'static str, String)> {
    let policy = status.policy.map(|version| ("policy", format!("version {version}")));
    let suspended = status.suspensions.iter().map(|it| ("SUSPENDED", suspend::describe(it)));
    let behind = status.gateways_behind.iter().map(|gateway| {
        ("GATEWAY BEHIND", format!("{gateway}: it lacks the last policy or suspension, and makes no call until it has that"))
    });
    let webhooks = status.webhooks.iter().map(|webhook| {
        let label = if webhook.problem.is_some() { "WEBHOOK FAILS" } else { "webhook" };
        (label, noting(format!("{} at {}", webhook.name, webhook.seq), &webhook.problem))
    });
    policy.into_iter().chain(suspended).chain(behind).chain(webhooks).collect()
}

/// What waits for the owner, and what a restore would miss.
fn recovery(status: &StatusResponse) -> Vec<(&'static str, String)> {
    let unconfirmed = status.unconfirmed.iter().map(|doubt| match doubt.parse() {
        Ok(Doubt::Restore) => {
            ("RESTORED", format!("keys are suspended and retention is paused. {AFTER_RESTORE}"))
        }
        _ => (
            "CLOCK JUMPED",
            "retention is paused. If the clock is right, run `deedlog confirm clock`".into(),
        ),
    });
    let ignored = status.ignored_clock.iter().map(|time| {
        let time = output::short_time(time);
        ("CLOCK AHEAD", format!("the system says {time}, and the node keeps its own time. If the system is right, run `deedlog confirm clock`"))
    });
    let orders = status.orders_problem.iter().map(|problem| {
        ("orders", format!("erasures, holds and revocations are not kept for a restore: {problem}"))
    });
    unconfirmed.chain(ignored).chain(orders).collect()
}

fn noting(standing: String, problem: &Option<String>) -> String {
    problem.as_ref().map_or_else(|| standing.clone(), |problem| format!("{standing} ({problem})"))
}

pub(crate) async fn stop(context: &Context) -> Outcome {
    let Some(client) = context.running_client()? else {
        return context
            .format
            .print(&json!({ "stopped": false }), |_| output::line(no_node(context)));
    };
    let pid = client.status(StatusRequest {}).await?.pid;
    client.stop(StopRequest {}).await?;
    drop(client);
    if context.url.is_none() {
        context.local.wait_for_exit(pid).await?;
    }
    context.format.print(&json!({ "stopped": true, "pid": pid }), |_| output::line("stopped"))
}

pub(super) fn no_node(context: &Context) -> String {
    format!("no node is running on {}", context.local.dir.path().display())
}
