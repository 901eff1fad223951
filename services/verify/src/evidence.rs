//! Which history to check, and what the auditor brings to it.

use std::path::PathBuf;

use deedlog_chain::{Checkpoint, Failure, Seq, Trust, Verified, VerifierKey, WitnessKey};
use serde_json::json;

use crate::files::read_checkpoint;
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
}

impl Evidence {
    /// The checkpoint that the auditor saved.
    pub fn saved(&self) -> Result<Option<Checkpoint>, Problem> {
        self.checkpoint.as_deref().map(read_checkpoint).transpose()
    }

    pub fn trust(&self, earlier: Option<Checkpoint>) -> Trust {
        Trust { key: self.verifier_key.clone(), earlier }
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

    /// The verdict on a history that passed, and that extends the `earlier` checkpoints.
    pub fn accept(
        &self,
        verified: &Verified,
        earlier: &[Option<Checkpoint>],
        withheld: bool,
    ) -> Result<Verdict, Failure> {
        let witnessed = self.witnessed(earlier.iter().flatten().chain([&verified.checkpoint]))?;
        let signed = verified.checkpoint.size.0;
        let entries = verified.entries;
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
        Ok(Verdict { ok: true, lines: [vec![headline], notes].concat(), json })
    }
}
