//! Which history to check, and what the auditor brings to it.

use std::path::PathBuf;
use std::time::Duration;

use deedlog_chain::{
    Checkpoint, Claim, Failure, Seq, Slice, Trust, Verified, VerifierKey, WitnessKey,
};
use deedlog_events::time;
use serde_json::json;

use crate::files::{read_authorities, read_checkpoint};
use crate::times::{Clocks, Times};
use crate::{Problem, Verdict};

#[derive(clap::Args)]
pub struct Evidence {
    /// Check this bundle, and not the data directory
    #[arg(long, value_name = "FILE")]
    pub bundle: Option<PathBuf>,
    /// A checkpoint saved earlier, which this history must extend
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// The key that must have signed it, as `deedlog verifier-key` printed it
    #[arg(long, value_name = "KEY")]
    pub(crate) verifier_key: Option<VerifierKey>,
    /// The key of a witness that must have cosigned it; may be repeated
    #[arg(long = "witness", value_name = "KEY")]
    pub witnesses: Vec<WitnessKey>,
    /// The certificates, in PEM, that must vouch for its time stamps
    #[arg(long, value_name = "FILE")]
    timestamp_ca: Option<PathBuf>,
    /// Fail if an entry's time is further than this from the first stamp or cosignature that covers it, such as 10m
    #[arg(long, value_name = "LENGTH", value_parser = parse_skew)]
    max_skew: Option<Duration>,
}

fn parse_skew(text: &str) -> Result<Duration, &'static str> {
    time::parse_length(text).ok_or("it must be a length of time such as 30s, 10m, 2h or 1d")
}

impl Evidence {
    /// The checkpoint that the auditor saved.
    pub fn saved(&self) -> Result<Option<Checkpoint>, Problem> {
        self.checkpoint.as_deref().map(read_checkpoint).transpose()
    }

    pub fn trust(&self, earlier: Option<Checkpoint>) -> Trust {
        Trust { key: self.verifier_key.clone(), earlier }
    }

    /// What checks the times of a history, which the verifier holds against the `earlier` checkpoints too.
    pub fn times(&self, claim: &Claim, earlier: &[Option<Checkpoint>]) -> Result<Times, Problem> {
        let authorities =
            self.timestamp_ca.as_deref().map(read_authorities).transpose()?.unwrap_or_default();
        let clocks =
            Clocks { witnesses: self.witnesses.clone(), authorities, max_skew: self.max_skew };
        let checkpoints: Vec<Checkpoint> =
            earlier.iter().flatten().chain([&claim.checkpoint]).cloned().collect();
        Ok(Times::new(clocks, claim.slice.clone().unwrap_or_default().period_us(), &checkpoints))
    }

    pub(crate) fn own_key_note(&self, source: &str) -> Option<String> {
        let note = format!(
            "This trusted the {source}'s own key. To prove who signed it, pass --verifier-key with a copy kept elsewhere."
        );
        self.verifier_key.is_none().then_some(note)
    }

    /// How many entries every required witness vouches for, in checkpoints that were found true.
    pub(crate) fn witnessed<'a>(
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

    /// A bundle that ends before the saved checkpoint may only be older. A witness's times can tell.
    pub fn explain(&self, failure: Failure, claim: &Claim, saved: Option<&Checkpoint>) -> Failure {
        let is_in_doubt = failure.ends_before_saved && self.bundle.is_some();
        let Some(saved) = saved.filter(|_| is_in_doubt) else { return failure };
        let own = &claim.checkpoint;
        let cosigned_later = |key: &WitnessKey| matches!((own.check_cosigned(key), saved.check_cosigned(key)), (Ok(own), Ok(saved)) if own > saved);
        if self.witnesses.iter().any(cosigned_later) {
            return failure;
        }
        let problem = format!(
            "this bundle is older than the saved checkpoint: it is whole, with {} entries, and that covers {}. \
            Export a new one, and verify that. If it was exported after the checkpoint was saved, entries were cut",
            own.size, saved.size
        );
        Failure { problem, ..failure }
    }

    /// The verdict on a history that passed, and that extends the `earlier` checkpoints.
    pub fn accept(
        &self,
        claim: &Claim,
        verified: &Verified,
        earlier: &[Option<Checkpoint>],
        times: Times,
    ) -> Result<Verdict, Failure> {
        let withheld = claim.content_withheld;
        let witnessed = self.witnessed(earlier.iter().flatten().chain([&verified.checkpoint]))?;
        let timing = times.finish()?;
        let signed = verified.checkpoint.size.0;
        let entries = verified.entries;
        let source = if self.bundle.is_some() { "bundle" } else { "data directory" };
        let notes = [
            self.own_key_note(source),
            withheld.then(|| {
                "Content was withheld from this bundle, so only its facts were checked.".to_owned()
            }),
            (entries > signed).then(|| {
                format!(
                    "The last {} entries are chained, but no checkpoint covers them yet.",
                    entries - signed
                )
            }),
            witnessed.map(|size| {
                format!("Every required witness has cosigned the first {size} entries.")
            }),
        ];
        let of_slice = claim.slice.iter().flat_map(|slice| describe_slice(slice, verified));
        let notes: Vec<String> =
            of_slice.chain(notes.into_iter().flatten()).chain(timing.notes).collect();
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
            "slice": claim.slice.as_ref().map(|slice| json!({
                "start_time": slice.start_time.map(time::format), "end_time": slice.end_time.map(time::format), "filter": slice.filter,
            })),
            "times": timing.json,
            "notes": notes,
        });
        let headline = format!(
            "ok: {entries} entries, {} erased, signed by {}",
            verified.erased, verified.signer
        );
        Ok(Verdict { ok: true, lines: [vec![headline], notes].concat(), json })
    }
}

fn describe_slice(slice: &Slice, verified: &Verified) -> Vec<String> {
    let start = slice.start_time.map_or_else(|| "the ledger's start".to_owned(), time::format);
    // An older checkpoint would hide the end of the period.
    let end = match (slice.end_time, verified.last_time_us) {
        (Some(end), Some(last)) if last >= end => time::format(end),
        (_, last) => format!(
            "its checkpoint, whose last entry is of {}",
            last.map_or_else(|| "no time".into(), time::format)
        ),
    };
    let mut notes = vec![format!(
        "This is a slice of a ledger of {} entries. It has every one that was appended from {start} until {end}.",
        verified.checkpoint.size
    )];
    notes.extend(
        (!slice.filter.is_empty()).then(|| {
            format!("It has content only for the calls with {}.", slice.describe_filter())
        }),
    );
    notes
}
