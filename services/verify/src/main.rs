//! The `deedlog-verify` binary: `deedlog verify` for an auditor who has files, and no ledger.

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::Parser;
use deedlog_verify::{
    Args, Problem, Verdict, check_bundle, check_certificate, check_receipt, terminal,
};

/// Check that a deedlog bundle is whole, or a receipt or a certificate of erasure true.
#[derive(Parser)]
#[command(
    version,
    max_term_width = 100,
    arg_required_else_help = true,
    mut_arg("bundle", |bundle| bundle.help("Check this bundle, as `deedlog export` wrote it")),
    after_help = "Exit status: 0 verified, 1 found wrong, 2 bad usage, 3 could not open."
)]
struct Cli {
    #[command(flatten)]
    args: Args,
    #[arg(short, long, default_value = "table", value_name = "FORMAT", value_parser = ["table", "json"])]
    output: String,
}

fn main() -> ExitCode {
    run(&Cli::parse()).unwrap_or_else(|problem| {
        terminal::note(format!("error: {problem}"));
        problem.status().into()
    })
}

fn run(cli: &Cli) -> Result<ExitCode, Problem> {
    let Verdict { ok, lines, json } = check(&cli.args)?;
    let text = if cli.output == "json" { format!("{json:#}") } else { lines.join("\n") };
    match terminal::line(text) {
        _ if !ok => Ok(ExitCode::FAILURE),
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Problem::Unreadable(error.to_string()))
        }
        _ => Ok(ExitCode::SUCCESS),
    }
}

fn check(Args { receipt, certificate, evidence }: &Args) -> Result<Verdict, Problem> {
    if let Some(path) = certificate {
        return check_certificate(path, evidence);
    }
    match (receipt, &evidence.bundle) {
        (Some(path), _) => check_receipt(path, evidence, |_| {
            Err(Problem::Usage("a receipt holds no key: pass --verifier-key".into()))
        }),
        (None, Some(path)) => check_bundle(path, evidence),
        (None, None) => Err(Problem::Usage(
            "there is nothing to check: pass --bundle or --receipt, or --certificate".into(),
        )),
    }
}
