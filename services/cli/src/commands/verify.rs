//! `verify`: whether a history is whole. It starts no node, and changes no file.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use deedlog_chain::{Checkpoint, Failure, Trust, Verified, VerifierKey};
use deedlog_config::open_text;
use deedlog_node::offline::{Error, History};
use serde_json::json;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

/// Far above any checkpoint or receipt.
const MAX_NOTE_BYTES: u64 = 1024 * 1024;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Check this bundle, and not the data directory
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    /// A checkpoint saved earlier, which this history must extend
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// The key that must have signed it, as `deedlog verifier-key` printed it
    #[arg(long, value_name = "KEY")]
    verifier_key: Option<VerifierKey>,
}

impl Args {
    fn trust(&self) -> Outcome<Trust> {
        let read = |path: &Path| {
            read_note(path)?
                .parse::<Checkpoint>()
                .map_err(|error| Exit::usage(format!("{}: {error}", path.display())))
        };
        Ok(Trust {
            key: self.verifier_key.clone(),
            earlier: self.checkpoint.as_deref().map(read).transpose()?,
        })
    }

    fn history(&self, context: &Context) -> Outcome<Result<History, Error>> {
        context.refuse_url("verify")?;
        let Some(path) = &self.bundle else { return Ok(History::in_directory(&context.local.dir)) };
        let file = File::open(path).map_err(Exit::file(path))?;
        Ok(History::in_bundle(BufReader::with_capacity(256 * 1024, open_text(file))))
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Outcome {
    let trust = args.trust()?;
    let (mut passed, mut withheld) = (0, false);
    let verified = args.history(context)?.and_then(|history| {
        withheld = history.claim.content_withheld;
        let progress = output::progress(history.claim.checkpoint.size.0);
        history.verify(trust, |_| {
            passed += 1;
            if passed % 4096 == 0 {
                progress.set_position(passed);
            }
            Ok(())
        })
    });
    match verified {
        Ok(verified) => report_whole(&args, context, &verified, withheld),
        Err(Error::Wrong(failure)) => report_wrong(context, &failure, passed),
        Err(other) => Err(unverified(other)),
    }
}

fn report_whole(args: &Args, context: &Context, verified: &Verified, withheld: bool) -> Outcome {
    let signed = verified.checkpoint.size.0;
    let source = if args.bundle.is_some() { "bundle" } else { "data directory" };
    let caveats = [
        args.verifier_key.is_none().then(|| format!("This trusted the {source}'s own key. To prove who signed it, pass --verifier-key with a copy kept elsewhere.")),
        withheld.then(|| "Content was withheld from this bundle, so only its facts were checked.".to_owned()),
        (verified.entries > signed).then(|| format!("The last {} entries are chained, but no checkpoint covers them yet.", verified.entries - signed)),
    ];
    let caveats: Vec<String> = caveats.into_iter().flatten().collect();
    let report = json!({
        "ok": true,
        "entries": verified.entries,
        "erased": verified.erased,
        "first_bad_seq": null,
        "signed": signed,
        "verifier_key": verified.signer,
        "trusted_own_key": args.verifier_key.is_none(),
        "content_withheld": withheld,
        "notes": caveats,
    });
    context.format.print(&report, |_| {
        output::line(format!(
            "ok: {} entries, {} erased, signed by {}",
            verified.entries, verified.erased, verified.signer
        ))?;
        caveats.iter().try_for_each(output::line)
    })
}

fn report_wrong(context: &Context, failure: &Failure, passed: u64) -> Outcome {
    let report = json!({ "ok": false, "entries": passed, "erased": null, "first_bad_seq": failure.first_bad_seq, "error": failure.to_string() });
    context.format.print(&report, |_| output::line(format!("FAILED: {failure}")))?;
    Err(Exit::FOUND_WRONG)
}

pub(super) fn unverified(error: Error) -> Exit {
    match error {
        Error::Wrong(failure) => Exit::refused(format!("the history does not verify: {failure}")),
        Error::Unopened(error) => Exit::unreachable(error),
        Error::Output(error) => error.into(),
    }
}

fn read_note(path: &Path) -> Outcome<String> {
    File::open(path)
        .and_then(|file| io::read_to_string(open_text(file).take(MAX_NOTE_BYTES)))
        .map_err(Exit::file(path))
}
