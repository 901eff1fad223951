//! `promote`.

use deedlog_client::proto::PromoteRequest;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a follower the leader, once the old one is gone
    ///
    /// Where entries may have been lost, the ledger signs under a new origin from then on.
    Promote,
}

pub(crate) async fn run(Command::Promote: Command, context: &Context) -> Outcome {
    let no_node = || Exit::unreachable(super::status::no_node(context));
    let led = context.running_client()?.ok_or_else(no_node)?.promote(PromoteRequest {}).await?;
    context.format.print(&led, |led| {
        output::fields([
            ("role", "leader".into()),
            ("epoch", led.epoch.to_string()),
            ("size", format!("{} entries", led.size)),
            ("verifier key", led.verifier_key.clone()),
        ])
    })
}
