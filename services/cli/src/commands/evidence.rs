//! What `verify` and `replay` share: which history to check, and what the auditor brings to it.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use deedlog_chain::{Checkpoint, Failure, Seq, Trust, Verified, VerifierKey, WitnessKey};
use deedlog_config::open_text;
use deedlog_node::offline::{Error, History};
use serde_json::{Value, json};

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output;

/// Far above any checkpoint or receipt.
const MAX_NOTE_BYTES: u64 = 1024 * 1024;

#[derive(clap::Args)]
pub(crate) struct Evidence {
    /// Check this bundle, and not the data directory
    #[arg(long, value_name = "FILE")]
    pub(super) bundle: Option<PathBuf>,
    /// A checkpoint saved earlier, which this history must extend
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// The key that must have signed it, as `deedlog verifier-key` printed it
    #[arg(long, value_name = "KEY")]
    pub(super) verifier_key: Option<VerifierKey>,
    /// The key of a witness that must have cosigned it; may be repeated
    #[arg(long = "witness", value_name = "KEY")]
    pub(super) witnesses: Vec<WitnessKey>,
}

/// What a check of a history came to.
pub(super) struct Verdict {
    pub(super) ok: bool,
    /// A headline, and then what the reader should know about it.
    pub(super) lines: Vec<String>,
    pub(super) json: Value,
}

impl Evidence {
    /// Has `check` go through the history, calling its last argument for each entry that passes.
    pub(super) fn examine<T>(
        &self,
        context: &Context,
        check: impl FnOnce(History, Trust, &mut dyn FnMut()) -> Result<(Verified, T), Error>,
    ) -> Outcome<(Verdict, Option<T>)> {
        context.refuse_url("this command")?;
        let saved = self.checkpoint.as_deref().map(|path| {
            read_note(path)?
                .parse()
                .map_err(|error| Exit::usage(format!("{}: {error}", path.display())))
        });
        let saved: Option<Checkpoint> = saved.transpose()?;
        // Read before the ledger, so that it cannot be ahead of that.
        let kept = (self.bundle.is_none() && !self.witnesses.is_empty())
            .then(|| context.local.witnessed())
            .flatten();
        let trust = |earlier| Trust { key: self.verifier_key.clone(), earlier };
        let (history, mut passed, mut withheld) = (self.history(context)?, 0, false);
        let checked = history.and_then(|history| {
            withheld = history.claim.content_withheld;
            let progress = output::progress(history.claim.checkpoint.size.0);
            let (verified, found) =
                check(history, trust(saved.clone().or(kept.clone())), &mut || {
                    passed += 1;
                    if passed % 4096 == 0 {
                        progress.set_position(passed);
                    }
                })?;
            if saved.is_some() && kept.is_some() {
                History::in_directory(&context.local.dir)?
                    .verify(trust(kept.clone()), |_| Ok(()))?;
            }
            let witnessed = self.witnessed(
                [Some(&verified.checkpoint), saved.as_ref(), kept.as_ref()].into_iter().flatten(),
            )?;
            Ok((verified, witnessed, found))
        });
        match checked {
            Ok((verified, witnessed, found)) => {
                Ok((self.whole(&verified, witnessed, withheld), Some(found)))
            }
            Err(Error::Wrong(failure)) => Ok((Verdict::wrong(&failure, passed), None)),
            Err(other) => Err(unverified(other)),
        }
    }

    /// How many entries every required witness vouches for, in checkpoints that were found true.
    pub(super) fn witnessed<'a>(
        &self,
        checkpoints: impl Iterator<Item = &'a Checkpoint> + Clone,
    ) -> Result<Option<Seq>, Failure> {
        let sizes = self.witnesses.iter().map(|key| {
            let cosigned =
                checkpoints.clone().filter(|checkpoint| checkpoint.check_cosigned(key).is_ok());
            cosigned.map(|checkpoint| checkpoint.size).max().ok_or_else(|| {
                Failure::whole(format!("the witness {} has not cosigned it", key.name()))
            })
        });
        Ok(sizes.collect::<Result<Vec<_>, _>>()?.into_iter().min())
    }

    fn history(&self, context: &Context) -> Outcome<Result<History, Error>> {
        let Some(path) = &self.bundle else { return Ok(History::in_directory(&context.local.dir)) };
        let file = File::open(path).map_err(Exit::file(path))?;
        Ok(History::in_bundle(BufReader::with_capacity(256 * 1024, open_text(file))))
    }

    fn whole(&self, verified: &Verified, witnessed: Option<Seq>, withheld: bool) -> Verdict {
        let (signed, entries) = (verified.checkpoint.size.0, verified.entries);
        let source = if self.bundle.is_some() { "bundle" } else { "data directory" };
        let notes = [
            self.verifier_key.is_none().then(|| format!("This trusted the {source}'s own key. To prove who signed it, pass --verifier-key with a copy kept elsewhere.")),
            withheld.then(|| "Content was withheld from this bundle, so only its facts were checked.".to_owned()),
            (entries > signed).then(|| format!("The last {} entries are chained, but no checkpoint covers them yet.", entries - signed)),
            witnessed.map(|size| format!("Every required witness has cosigned the first {size} entries.")),
        ];
        let notes: Vec<String> = notes.into_iter().flatten().collect();
        let json = json!({
            "ok": true,
            "entries": entries,
            "erased": verified.erased,
            "first_bad_seq": null,
            "signed": signed,
            "witnessed": witnessed,
            "checkpoint": verified.checkpoint.to_string(),
            "verifier_key": verified.signer,
            "trusted_own_key": self.verifier_key.is_none(),
            "content_withheld": withheld,
            "notes": notes,
        });
        let headline = format!(
            "ok: {entries} entries, {} erased, signed by {}",
            verified.erased, verified.signer
        );
        Verdict { ok: true, lines: [vec![headline], notes].concat(), json }
    }
}

impl Verdict {
    pub(super) fn wrong(failure: &Failure, passed: u64) -> Self {
        let json = json!({ "ok": false, "entries": passed, "erased": null, "first_bad_seq": failure.first_bad_seq, "error": failure.to_string() });
        Self { ok: false, lines: vec![format!("FAILED: {failure}")], json }
    }

    pub(super) fn print(&self, context: &Context) -> Outcome {
        let printed =
            context.format.print(&self.json, |_| self.lines.iter().try_for_each(output::line));
        if self.ok { printed } else { Err(Exit::FOUND_WRONG) }
    }
}

pub(super) fn unverified(error: Error) -> Exit {
    match error {
        Error::Wrong(failure) => Exit::refused(format!("the history does not verify: {failure}")),
        Error::Unopened(error) => Exit::unreachable(error),
        Error::Output(error) => error.into(),
    }
}

pub(super) fn read_note(path: &Path) -> Outcome<String> {
    File::open(path)
        .and_then(|file| io::read_to_string(open_text(file).take(MAX_NOTE_BYTES)))
        .map_err(Exit::file(path))
}
