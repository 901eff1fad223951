//! `erase` and `holds`.

use deedlog_client::proto::target::Of;
use deedlog_client::proto::{
    self, AddHoldRequest, EraseRequest, ListHoldsRequest, ReleaseHoldRequest,
};

use super::run_name;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

#[derive(clap::Args)]
#[group(multiple = false)]
pub(crate) struct Target {
    /// A memory with all its revisions and quotes, or an ingested source
    #[arg(long, value_name = "ID")]
    memory: Option<String>,
    /// A call's arguments, reason and result
    #[arg(long, value_name = "ID")]
    call: Option<String>,
    /// Every prompt, call and memory command of a run: its id, the start of that, or `last`
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// One entry
    #[arg(long, value_name = "N")]
    seq: Option<u64>,
}

impl Target {
    async fn named(self, context: &Context) -> Outcome<Option<Of>> {
        if let Some(name) = self.run {
            return Ok(Some(Of::RunId(run_name::resolve(&context.client()?, name).await?)));
        }
        Ok(self.memory.map(Of::MemoryId).or(self.call.map(Of::CallId)).or(self.seq.map(Of::Seq)))
    }
}

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    target: Target,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    reason: String,
    /// Do it. Without this it only says what would go
    #[arg(long)]
    yes: bool,
}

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

pub(crate) async fn erase(args: Args, context: &Context) -> Outcome {
    let of = args
        .target
        .named(context)
        .await?
        .ok_or_else(|| Exit::usage("name what to erase: --memory, --call, --run or --seq"))?;
    let request = EraseRequest {
        target: Some(proto::Target { of: Some(of) }),
        reason: args.reason,
        dry_run: !args.yes,
    };
    let erasure = context.client()?.erase(request).await?;
    if !args.yes {
        return Err(Exit::usage(format!(
            "this would erase the content of {} entries, for good; add --yes to do it",
            erasure.erased
        )));
    }
    context.format.print(&erasure, |erasure| {
        output::line(format!("erased the content of {} entries", erasure.erased))?;
        erasure.sources.iter().try_for_each(|id| output::line(format!("The source {id} still holds its words. To erase that too: deedlog erase --memory {id}")))?;
        erasure.later.iter().try_for_each(|place| output::line(format!("Still in {place}.")))?;
        erasure.owed.iter().try_for_each(|place| output::line(format!("Still owed, and tried again until it is done: {place}")))
    })?;
    if erasure.owed.is_empty() { Ok(()) } else { Err(Exit::FOUND_WRONG) }
}

pub(crate) async fn holds(command: Holds, context: &Context) -> Outcome {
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
