//! The options that choose among calls.

use std::path::PathBuf;

use deedlog_client::Client;
use deedlog_client::proto::ActivityFilter;

use super::run_name;
use crate::exit::{Exit, Outcome};

/// Those that go by facts, and so need no node.
#[derive(clap::Args, serde::Serialize)]
#[command(next_help_heading = "Filters")]
#[serde(rename_all = "kebab-case")]
pub(crate) struct FactFilter {
    /// RFC 3339, a date, or an age such as 2h
    #[arg(long, value_name = "TIME")]
    start_time: Option<String>,
    /// The same. This moment itself is left out
    #[arg(long, value_name = "TIME")]
    end_time: Option<String>,
    /// tool_call, internal_tool_call or memory
    #[arg(long)]
    r#type: Option<String>,
    /// read, write or destructive: the declared operation, or the tool's class
    #[arg(long, value_name = "CLASS")]
    intent_type: Option<String>,
    /// running, held, success, error, blocked, timeout, cancelled or unknown
    #[arg(long)]
    status: Option<String>,
    /// Why it was refused, such as rule_denied
    #[arg(long)]
    code: Option<String>,
    #[arg(long)]
    server: Option<String>,
    #[arg(long)]
    tool: Option<String>,
    #[arg(long)]
    agent: Option<String>,
    /// The user that the caller acted for, or the caller's own name
    #[arg(long, value_name = "NAME")]
    user: Option<String>,
    /// The name of the key that made the call, or recorded it
    #[arg(long, value_name = "NAME")]
    key: Option<String>,
    /// Who approved it
    #[arg(long, value_name = "NAME")]
    approver: Option<String>,
    #[arg(long, value_name = "ID")]
    project: Option<String>,
    #[arg(long, value_name = "ID")]
    organization: Option<String>,
    #[arg(long, value_name = "ID", help = run_name::HELP)]
    run: Option<String>,
    /// hook, gateway (after a hook), transcript or otlp
    #[arg(long)]
    source: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Filter {
    #[command(flatten)]
    facts: FactFilter,
    /// Only calls that name or changed this file, or one in this folder
    #[arg(long, value_name = "PATH")]
    file: Option<PathBuf>,
    /// Text in the arguments, the reason, the result or the error
    #[arg(long, value_name = "TEXT")]
    grep: Option<String>,
}

impl FactFilter {
    pub(super) fn names_run(&self) -> bool {
        self.run.is_some()
    }

    /// An empty filter is none, so a variable that is not set would hand over every team's content.
    pub(super) fn refuse_empty(&self) -> Outcome {
        let options = serde_json::json!(self);
        let empty = options.as_object().into_iter().flatten().find(|(_, value)| *value == "");
        empty.map_or(Ok(()), |(name, _)| Err(Exit::usage(format!("--{name} is empty"))))
    }

    /// Without a node, a run is named by its whole id.
    pub(super) async fn message(self, node: Option<&Client>) -> Outcome<ActivityFilter> {
        let run_id = match node {
            Some(node) => run_name::resolve_option(node, self.run).await?,
            None => self.run.unwrap_or_default(),
        };
        Ok(ActivityFilter {
            start_time: self.start_time.unwrap_or_default(),
            end_time: self.end_time.unwrap_or_default(),
            r#type: self.r#type.unwrap_or_default(),
            intent_type: self.intent_type.unwrap_or_default(),
            status: self.status.unwrap_or_default(),
            code: self.code.unwrap_or_default(),
            server: self.server.unwrap_or_default(),
            tool: self.tool.unwrap_or_default(),
            agent: self.agent.unwrap_or_default(),
            user: self.user.unwrap_or_default(),
            key: self.key.unwrap_or_default(),
            approver: self.approver.unwrap_or_default(),
            project: self.project.unwrap_or_default(),
            organization: self.organization.unwrap_or_default(),
            source: self.source.unwrap_or_default(),
            run_id,
            ..ActivityFilter::default()
        })
    }
}

impl Filter {
    pub(super) async fn message(self, node: &Client) -> Outcome<Option<ActivityFilter>> {
        // A name that means nothing here, as that of a deleted file, may stand in any folder.
        let is_here =
            |path: &PathBuf| path.exists() || path.starts_with(".") || path.starts_with("..");
        let file =
            self.file.map(|path| if is_here(&path) { std::path::absolute(path) } else { Ok(path) });
        Ok(Some(ActivityFilter {
            file: file.transpose()?.unwrap_or_default().display().to_string(),
            grep: self.grep.unwrap_or_default(),
            ..self.facts.message(Some(node)).await?
        }))
    }
}
