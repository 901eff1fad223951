//! `holds`.

use deedlog_client::proto::target::Of;
use deedlog_client::proto::{self, AddHoldRequest, ListHoldsRequest, ReleaseHoldRequest};

use super::erase::Target;
use crate::context::Context;
use crate::exit::Outcome;
use crate::output;

#[derive(clap::Subcommand)]
pub(crate) enum Holds {
    /// Stop erasure and retention: of what is named, or else of everything
    Add {
        #[command(flatten)]
        target: Target,
        #[arg(long, value_name = "TEXT")]
        reason: String,
    },
    /// List the holds that stand
    List,
    /// Lift a hold
    Release {
        id: u64,
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
}

pub(crate) async fn run(command: Holds, context: &Context) -> Outcome {
    let client = context.client()?;
    let format = context.format;
    match command {
        Holds::Add { target, reason } => {
            let target =
                Some(proto::Target { of: target.named(context).await?.or(Some(Of::All(true))) });
            format.print(&client.add_hold(AddHoldRequest { target, reason }).await?, |hold| {
                output::line(format!("hold {} stands on {}", hold.id, hold.target))
            })
        }
        Holds::List => format.print(&client.list_holds(ListHoldsRequest {}).await?, |list| {
            let row = |hold: &proto::Hold| {
                [
                    hold.id.to_string(),
                    hold.target.clone(),
                    output::short_time(&hold.created_at),
                    hold.actor.clone(),
                    hold.reason().into(),
                ]
            };
            output::table(&["ID", "ON", "SINCE", "BY", "REASON"], list.holds.iter().map(row))
        }),
        Holds::Release { id, reason } => {
            let released = client
                .release_hold(ReleaseHoldRequest { id, reason: reason.unwrap_or_default() })
                .await?;
            format.print(&released, |hold| {
                output::line(format!("released hold {} on {}", hold.id, hold.target))
            })
        }
    }
}
