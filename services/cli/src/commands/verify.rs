//! `verify`: whether a history is whole, or a receipt true. It starts no node, and changes no file.

use std::path::{Path, PathBuf};

use deedlog_chain::{Failure, Receipt, VerifierKey};
use deedlog_events::time;
use deedlog_node::offline;
use serde_json::json;

use super::evidence::{Evidence, Verdict, read_note};
use crate::context::Context;
use crate::exit::{Exit, Outcome};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Check this receipt alone
    #[arg(long, value_name = "FILE", conflicts_with_all = ["bundle", "checkpoint"])]
    receipt: Option<PathBuf>,
    #[command(flatten)]
    evidence: Evidence,
}

pub(crate) fn run(args: Args, context: &Context) -> Outcome {
    let verdict = match &args.receipt {
        Some(path) => check_receipt(path, &args.evidence, context)?,
        None => {
            let verify = |history: offline::History, trust, passed: &mut dyn FnMut()| {
                let each = |_: &_| {
                    passed();
                    Ok(())
                };
                Ok((history.verify(trust, each)?, ()))
            };
            args.evidence.examine(context, verify)?.0
        }
    };
    verdict.print(context)
}

fn check_receipt(path: &Path, evidence: &Evidence, context: &Context) -> Outcome<Verdict> {
    let receipt: Receipt = match read_note(path)?.parse() {
        Ok(receipt) => receipt,
        Err(error) => return Ok(Verdict::wrong(&Failure::whole(error), 0)),
    };
    let of_directory = || {
        offline::signers(&context.local.dir)
            .ok()?
            .into_iter()
            .find(|key| key.origin() == receipt.checkpoint().origin)
    };
    let key = evidence.verifier_key.clone().or_else(of_directory);
    let key = key.ok_or_else(|| Exit::usage("a receipt holds no key, and the data directory has none of its origin: pass --verifier-key"))?;
    Ok(judge(&receipt, &key, evidence).unwrap_or_else(|failure| Verdict::wrong(&failure, 0)))
}

fn judge(receipt: &Receipt, key: &VerifierKey, evidence: &Evidence) -> Result<Verdict, Failure> {
    let (record, size) = (receipt.check(key).map_err(Failure::whole)?, receipt.checkpoint().size);
    let (time, witnessed) =
        (time::format(record.time_us), evidence.witnessed(std::iter::once(receipt.checkpoint()))?);
    let facts = deedlog_chain::facts::to_json(&record.facts).unwrap_or_default();
    let mut lines = vec![
        format!("ok: entry {} of {size}, signed by {key}", record.seq),
        format!("{time}  {}  by {}  hash {}", record.kind, record.actor, receipt.hash()),
        facts.to_string(),
    ];
    lines.extend(
        evidence
            .verifier_key
            .is_none()
            .then(|| "This trusted the data directory's own key.".to_owned()),
    );
    let json = json!({
        "ok": true, "entries": 1, "erased": 0, "first_bad_seq": null,
        "seq": record.seq, "hash": receipt.hash().to_string(), "time": time, "kind": record.kind, "actor": record.actor, "facts": facts,
        "signed": size, "witnessed": witnessed, "verifier_key": key, "trusted_own_key": evidence.verifier_key.is_none(),
    });
    Ok(Verdict { ok: true, lines, json })
}
