//! `rules`: see the rules in force, try a draft on the past, and publish a policy.

use std::path::{Path, PathBuf};

use deedlog_audit::trial::{Found, Trial, Tried};
use deedlog_client::proto::{self, PublishPolicyRequest, ReadRequest};
use deedlog_config::PolicyFile;
use deedlog_events::ruling::RuleSource;
use deedlog_events::time;
use serde_json::json;

use super::{rules_check, suspend};
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

const PAGE: u32 = 1000;
/// How many calls of a kind a terminal shows.
const SHOWN: usize = 50;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// The rules in force here: the built-in guards, the config's, and the published ones
    List,
    /// Explain what the rules make of one shell line, in this folder. It is not run
    Check(rules_check::Args),
    /// Show which past calls a draft would have stopped or let pass
    Test {
        /// A file with `rules` and `approval`, as in the config
        file: PathBuf,
        /// Only the calls from this time on: RFC 3339, a date, or an age such as 7d
        #[arg(long, value_name = "TIME", value_parser = time::parse)]
        since: Option<i64>,
    },
    /// Put a policy on the ledger, for every gateway and hook to obey beside its own config
    Publish {
        /// A file with `rules` and `approval`, as in the config
        file: PathBuf,
    },
}

pub(crate) async fn run(command: Command, context: &Context) -> Outcome {
    match command {
        Command::List => list(context).await,
        Command::Check(args) => rules_check::run(args, context).await,
        Command::Test { file, since } => test(&file, since, context).await,
        Command::Publish { file } => publish(&file, context).await,
    }
}

/// It makes no ledger where there is none.
pub(super) async fn published(context: &Context) -> Outcome<Option<proto::Policy>> {
    if context.url.is_none() && !context.local.dir.path().exists() {
        return Ok(None);
    }
    Ok(context.client()?.get_controls(Default::default()).await?.policy)
}

async fn list(context: &Context) -> Outcome {
    let local = context.config()?.rules();
    let policy = published(context).await?;
    let own = [(RuleSource::Guard, local.guards), (RuleSource::Config, local.rules)];
    let own = own.into_iter().flat_map(|(source, rules)| {
        rules.into_iter().map(move |it| (source, proto::Rule::from(it)))
    });
    let shared = policy
        .iter()
        .flat_map(|policy| &policy.rules)
        .map(|it| (RuleSource::Published, it.clone()));
    let rules: Vec<_> = own.chain(shared).collect();
    let with_source = |(source, rule): &(RuleSource, proto::Rule)| {
        let mut shown = json!(rule);
        shown["source"] = json!(source);
        shown
    };
    let listed = json!({
        "rules": rules.iter().map(with_source).collect::<Vec<_>>(),
        "require_for": local.approval.require_for,
        "policy": policy,
    });
    context.format.print(&listed, |_| {
        for (source, rule) in &rules {
            output::line(format!(
                "{}  ({source}, {})",
                output::cell(&rule.name, 200),
                rule.action
            ))?;
            let message = rule.message.iter().map(|message| ("message", message));
            for (label, text) in [("when", &rule.when)].into_iter().chain(message) {
                output::line(format!("    {label:9}{}", output::cell(text, usize::MAX)))?;
            }
        }
        let about = policy.as_ref().map(|it| {
            format!(
                "version {}, by {} at {}",
                it.version,
                it.published_by,
                output::short_time(&it.published_at)
            )
        });
        output::fields([
            ("config requires approval for", local.approval.require_for.join(", ")),
            ("published policy", about.unwrap_or_else(|| "none".into())),
            (
                "it requires approval for",
                policy.as_ref().map(|it| it.require_for.join(", ")).unwrap_or_default(),
            ),
        ])
    })
}

fn read_policy(file: &Path) -> Outcome<PolicyFile> {
    let read = PolicyFile::read(file)?;
    if !read.left_out.is_empty() {
        output::note(format!(
            "A policy is `rules` and `approval` alone. Left out: {}",
            read.left_out.join(", ")
        ));
    }
    Ok(read)
}

async fn publish(file: &Path, context: &Context) -> Outcome {
    let policy = read_policy(file)?.policy;
    let request = PublishPolicyRequest {
        rules: policy.rules.into_iter().map(Into::into).collect(),
        require_for: policy.approval.require_for,
        wait_ms: Some(policy.approval.wait_ms),
        ask_user: Some(policy.approval.ask_user),
    };
    let in_force = context.client()?.publish_policy(request).await?;
    suspend::warn_of_laggards(&in_force);
    context.format.print(&in_force.policy.unwrap_or_default(), |policy| {
        output::line(format!(
            "Version {} of the policy is in force. Rules: {}",
            policy.version,
            policy.rules.len()
        ))
    })
}

async fn test(file: &Path, since_us: Option<i64>, context: &Context) -> Outcome {
    let PolicyFile { policy, set, .. } = read_policy(file)?;
    let client = context.client()?;
    let mut trial = Trial::new(&policy, &set, since_us);
    // It stops at the size that the ledger has now, however fast that grows.
    let size = client.read(ReadRequest { limit: 1, ..Default::default() }).await?.size;
    let progress = output::progress(size);
    let mut done = 0;
    while done < size {
        let page = client
            .read(ReadRequest { from_seq: done + 1, limit: PAGE, ..Default::default() })
            .await?;
        done = page.entries.last().map_or(size, |last| last.seq);
        for message in page.entries {
            trial.push(&deedlog_command::wire::carried(message).map_err(Exit::unreachable)?);
        }
        progress.set_position(done);
    }
    progress.finish_and_clear();
    context.format.print(&trial.finish(), show_trial)
}

fn show_trial(found: &Found) -> Outcome {
    output::line(format!("Calls tried: {}", found.calls))?;
    let kinds = [
        ("It would have stopped", &found.stopped),
        ("It would have let pass", &found.passed),
        ("It cannot judge", &found.unjudged),
    ];
    for (title, Tried { count, listed }) in kinds {
        output::line(format!("{title}: {count}"))?;
        let rows = listed.iter().take(SHOWN).map(|call| {
            [
                call.id.clone(),
                output::short_time(&call.time),
                call.agent.clone(),
                format!("{}:{}", call.server, call.tool),
                call.recorded.to_string(),
                call.draft.map(|it| it.to_string()).unwrap_or_default(),
                output::cell(&call.rules.join(", "), 80),
                call.why.clone().unwrap_or_default(),
            ]
        });
        if *count > 0 {
            output::table(&["ID", "TIME", "AGENT", "TOOL", "WAS", "DRAFT", "RULES", "WHY"], rows)?;
        }
        if *count > SHOWN as u64 {
            output::line(format!("These are the first {SHOWN}; -o json lists more."))?;
        }
    }
    Ok(())
}
