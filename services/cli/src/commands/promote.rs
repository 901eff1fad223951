//! `promote` and `retire`.

use deedlog_client::Client;
use deedlog_client::proto::{PromoteRequest, RetireRequest};

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a follower the leader, once the old one is gone
    ///
    /// The ledger signs under a new origin from then on.
    Promote {
        /// Go on though acknowledged entries would or might be lost
        #[arg(long)]
        accept_loss: bool,
    },
    /// Give up on a member or a broker that is gone for good
    ///
    /// Erasures no longer wait for it, so destroy its disk yourself.
    Retire {
        /// Its name, as `deedlog status` gives it
        name: String,
    },
}

pub(crate) async fn run(command: Command, context: &Context) -> Outcome {
    let no_node = || Exit::unreachable(super::status::no_node(context));
    let client = context.running_client()?.ok_or_else(no_node)?;
    match command {
        Command::Promote { accept_loss } => promote(&client, accept_loss, context).await,
        Command::Retire { name } => {
            let retired = client.retire(RetireRequest { name: name.clone() }).await?;
            context.format.print(&retired, |_| output::line(format!("retired {name}")))
        }
    }
}

async fn promote(client: &Client, accept_loss: bool, context: &Context) -> Outcome {
    let led = client.promote(PromoteRequest { accept_loss }).await?;
    context.format.print(&led, |led| {
        output::fields([
            ("role", "leader".into()),
            ("epoch", led.epoch.to_string()),
            ("size", format!("{} entries", led.size)),
            ("verifier key", led.verifier_key.clone()),
        ])
    })
}
