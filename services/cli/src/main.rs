//! The `deedlog` binary: arguments, wiring and output.

mod commands;
mod context;
mod exit;
mod logs;
mod output;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::*;
use crate::context::{Context, Globals};
use crate::exit::Outcome;

/// RocksDB uses it too. It reuses freed pages, where glibc returns them and faults them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The record of what AI agents did, which an auditor can check without trusting us.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    after_help = "Exit status: 0 done, 1 refused or found wrong, 2 bad usage or config, 3 could not reach or open."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    globals: Globals,
}

#[derive(Subcommand)]
enum Command {
    /// Run a node and a gateway, with MCP, REST and gRPC on one port
    Serve(serve::Args),
    /// Describe the running node
    Status,
    /// Stop the running node
    Stop,
    /// Be an MCP server on standard input and output, in front of the configured servers
    Mcp(mcp::Args),
    /// Record one event of a coding agent, read from standard input; or pause its hooks
    Hook(hook::Args),
    /// Make one tool call, decided and recorded like any other
    #[command(subcommand)]
    Call(call::Command),
    /// See what agents did
    #[command(subcommand)]
    Activity(activity::Command),
    /// Find a text in all that was recorded
    Search(search::Args),
    /// See, review, correct and undo what agents remember
    #[command(subcommand)]
    Memory(memory::Command),
    #[command(flatten)]
    Oversight(oversight::Command),
    /// See, try and publish the rules that look at what a call does
    #[command(subcommand)]
    Rules(rules::Command),
    #[command(flatten)]
    Suspend(suspend::Command),
    #[command(flatten)]
    Undo(undo::Command),
    #[command(flatten)]
    Dashboard(dashboard::Command),
    /// Append events, read as JSON Lines from standard input
    Append,
    /// Print the ledger's entries, decoded
    Log(log::Args),
    /// Print a fresh signed checkpoint
    Checkpoint,
    /// Print the key that checkpoints are verified with
    VerifierKey,
    /// Write the history, or a period of it, as a bundle that can be verified anywhere
    Export(export::Args),
    /// Check that the history is whole: in the data directory, or in a bundle
    Verify(verify::Args),
    /// Verify, fold every view afresh, and make each recorded decision again
    Replay(replay::Args),
    /// Print the proof that one entry is in the ledger, to be verified alone
    Receipt { seq: u64 },
    /// Change the key that signs checkpoints
    #[command(subcommand)]
    SigningKey(proofs::SigningKey),
    /// Remove content for good: a person's, or a call's. The chain still verifies
    Erase(erase::Args),
    /// Stop erasure and retention
    #[command(subcommand)]
    Holds(holds::Holds),
    /// Add a coding agent's transcripts, or another gateway's activity export
    Import(import::Args),
    /// Manage the keys that open the port
    #[command(subcommand)]
    Keys(keys::Command),
    #[command(flatten)]
    Login(login::Command),
    #[command(flatten)]
    Gateway(gateway::Command),
    #[command(flatten)]
    Promote(promote::Command),
    #[command(flatten)]
    Operations(operations::Command),
    /// Set up the coding agents on this machine, or put deedlog in front of the servers in a client's file
    Init(init::Args),
    /// Say which coding agents are recorded, how full the disk is, and which server fails and why
    Doctor,
    /// Print the script that completes commands and options in a shell
    Completions { shell: clap_complete::Shell },
    /// Print the JSON Schema of the config file
    ConfigSchema,
    /// Print the JSON Schema of an event that another gateway can publish
    EventSchema {
        #[arg(value_parser = deedlog_events::schema::KINDS)]
        kind: String,
    },
}

fn main() -> ExitCode {
    let Cli { command, globals } = Cli::parse();
    // Nothing that could fail comes before it: a client takes a failure for leave to go on.
    if let Command::Hook(hook::Args { command: None, event: Some(event) }) = command {
        deedlog_hook::run(event, globals.places);
        return ExitCode::SUCCESS;
    }
    let serves = matches!(command, Command::Serve(_) | Command::Gateway(_));
    let level = if serves || matches!(command, Command::Mcp(_)) { "info" } else { "error" };
    if let Err(exit) = logs::begin(globals.log_format, level) {
        return logs::report(Err(exit));
    }
    if serves {
        deedlog_api::gather_metrics();
    }
    // The clock is guarded from its first reading on.
    deedlog_events::time::now_us();
    if matches!(
        command,
        Command::Verify(_) | Command::Replay(_) | Command::Export(_) | Command::Operations(_)
    ) {
        allow_all_files();
    }

    // One thread spares a gateway's calls the hand-overs between threads.
    let mut runtime = if serves {
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    };
    // These two wait for nothing, and so leave every file to the ledger.
    if !matches!(command, Command::Verify(_) | Command::Replay(_)) || !globals.places.url.is_empty()
    {
        runtime.enable_all();
    }
    let runtime = match runtime.build() {
        Ok(runtime) => runtime,
        Err(error) => return logs::report(Err(error.into())),
    };
    let outcome =
        Context::new(globals).and_then(|context| runtime.block_on(run(command, &context)));
    // RocksDB must be closed before the process exits. In other commands a read of standard input may still be blocked.
    runtime.shutdown_timeout(std::time::Duration::from_secs(if serves { 30 } else { 0 }));
    logs::report(outcome)
}

/// Whoever reads a ledger's files beside its node holds them all open, however many there are.
fn allow_all_files() {
    deedlog_platform::allow_open_files(u64::MAX);
}

async fn run(command: Command, context: &Context) -> Outcome {
    match command {
        Command::Serve(args) => serve::run(args, context).await,
        Command::Status => status::status(context).await,
        Command::Stop => status::stop(context).await,
        Command::Mcp(args) => mcp::run(args, context).await,
        Command::Hook(hook::Args { command: Some(command), .. }) => {
            hook::run(command, context).await
        }
        Command::Hook(_) => {
            Err(exit::Exit::usage("name a client, such as claude; or pause, or resume"))
        }
        Command::Call(command) => call::run(command, context).await,
        Command::Activity(command) => activity::run(command, context).await,
        Command::Search(args) => search::run(args, context).await,
        Command::Memory(command) => memory::run(command, context).await,
        Command::Oversight(command) => oversight::run(command, context).await,
        Command::Rules(command) => rules::run(command, context).await,
        Command::Suspend(command) => suspend::run(command, context).await,
        Command::Undo(command) => undo::run(command, context).await,
        Command::Dashboard(command) => dashboard::run(command, context).await,
        Command::Gateway(command) => gateway::run(command, context).await,
        Command::Promote(command) => promote::run(command, context).await,
        Command::Operations(command) => operations::run(command, context).await,
        Command::Login(command) => login::run(command, context).await,
        Command::Append => append::run(context).await,
        Command::Log(args) => log::run(args, context).await,
        Command::Checkpoint => proofs::checkpoint(context).await,
        Command::VerifierKey => proofs::verifier_key(context).await,
        Command::Export(args) => export::run(args, context).await,
        Command::Verify(args) => verify::run(args, context),
        Command::Replay(args) => replay::run(args, context).await,
        Command::Receipt { seq } => proofs::receipt(seq, context).await,
        Command::SigningKey(proofs::SigningKey::Rotate) => proofs::rotate(context).await,
        Command::Erase(args) => erase::run(args, context).await,
        Command::Holds(command) => holds::run(command, context).await,
        Command::Import(args) => import::run(args, context).await,
        Command::Keys(command) => keys::run(command, context).await,
        Command::Init(args) => init::run(args, context),
        Command::Doctor => doctor::run(context).await,
        Command::Completions { shell } => {
            // Straight to a pipe that has closed, it would panic.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "deedlog", &mut script);
            output::line(String::from_utf8_lossy(&script).trim_end())
        }
        Command::ConfigSchema => output::json(&deedlog_config::schema()),
        Command::EventSchema { kind } => output::json(&deedlog_events::schema::of(&kind)),
    }
}
