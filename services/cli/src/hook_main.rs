//! The `deedlog-hook` binary. It is `deedlog hook` without the rest, and so starts in a millisecond.

use clap::Parser;

/// Record one event of a coding agent, read from standard input, and answer in that client's form.
#[derive(Parser)]
#[command(name = "deedlog-hook", version, max_term_width = 100)]
struct Cli {
    #[command(flatten)]
    args: deedlog_hook::Args,
    #[command(flatten)]
    places: deedlog_hook::Places,
}

fn main() {
    let Cli { args, places } = Cli::parse();
    deedlog_hook::run(args, places);
}
