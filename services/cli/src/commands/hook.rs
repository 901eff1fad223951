//! `hook`: what a coding agent runs around each of its calls, and the way to go on without it.

use std::time::Duration;

use deedlog_events::time;
use serde_json::json;

use crate::context::Context;
use crate::exit::Outcome;
use crate::output;

const LONGEST_PAUSE: Duration = Duration::from_secs(7 * 24 * 60 * 60);

#[derive(clap::Args)]
#[group(skip)]
#[command(subcommand_negates_reqs = true, arg_required_else_help = true)]
#[command(
    override_usage = "deedlog hook [OPTIONS] <CLIENT> [EVENT]\n       deedlog hook [OPTIONS] <COMMAND>"
)]
pub(crate) struct Args {
    #[command(subcommand)]
    pub(crate) command: Option<Command>,
    #[command(flatten)]
    pub(crate) event: Option<deedlog_hook::Args>,
}

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Let calls pass unrecorded for a time. It needs no node, and the gap is recorded afterwards
    Pause {
        /// Such as 15m or 1h, and at most 7d
        #[arg(value_parser = parse_length)]
        length: Duration,
    },
    /// End a pause
    Resume,
    /// For `deedlog-hook`, which has no node in it
    #[command(hide = true)]
    StartNode,
}

pub(crate) async fn run(command: Command, context: &Context) -> Outcome {
    match command {
        Command::Pause { length } => {
            let until = time::format(context.notes.pause(length)?);
            context.format.print(&json!({ "paused_until": until }), |_| {
                let until = output::short_time(&until);
                output::line(format!(
                    "Calls pass unrecorded until {until}. `deedlog hook resume` ends that sooner."
                ))
            })
        }
        Command::Resume => {
            let was_paused = context.notes.resume()?;
            // Where no node answers, the next hook records the gap.
            if let Some(node) = context.running_client()? {
                let _ = context.notes.record_pauses(&node).await;
            }
            context.format.print(&json!({ "was_paused": was_paused }), |_| {
                output::line(if was_paused {
                    "Calls are recorded again."
                } else {
                    "The hooks were not paused."
                })
            })
        }
        Command::StartNode => Ok(context.local.launch().await?),
    }
}

fn parse_length(text: &str) -> Result<Duration, &'static str> {
    time::parse_length(text)
        .filter(|length| *length <= LONGEST_PAUSE)
        .ok_or("must be from 1s to 7d, such as 15m or 1h")
}
