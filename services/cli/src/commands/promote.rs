//! `promote`.

use crate::context::Context;
use crate::exit::Outcome;

#[derive(clap::Subcommand)]
pub(crate) enum Command {}

pub(crate) async fn run(command: Command, _: &Context) -> Outcome {
    match command {}
}
